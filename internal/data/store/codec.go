package store

import (
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Strings are stored as bytes, since paths and environments need not be UTF-8.
var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString}.EncMode())
	decoding = must(cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: math.MaxInt32}.DecMode())
)

// must is for calls that fail only on a mistake in this package's types or options.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
