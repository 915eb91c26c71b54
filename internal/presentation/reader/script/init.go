package script

import "sluice/internal/presentation/reader/script/unreserved"

func init() { unreserved.Restore() }
