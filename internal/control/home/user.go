package home

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
)

// UserName is the name of this process's user, or else their number.
func UserName() string {
	if known, err := user.Current(); err == nil {
		return known.Username
	}
	return cmp.Or(os.Getenv("LOGNAME"), fmt.Sprint(os.Getuid())) // Go reads only /etc/passwd
}
