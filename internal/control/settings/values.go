package settings

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"time"

	"sluice/internal/workflow"
)

// Duration and Size are written as in a workflow. They are structs so that a
// bare number cannot pass for one.
type (
	Duration struct{ Value time.Duration }
	// Size is an amount of memory.
	Size struct{ Value workflow.Size }
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Value, err = workflow.ParseDuration(string(text)); err == nil && d.Value == 0 {
		return errors.New("the duration must be more than zero")
	}
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) (err error) {
	s.Value, err = workflow.ParseSize(string(text))
	return err
}

// setValue leaves the field as it was if the value does not suit it.
func setValue(field reflect.Value, value any) error {
	parsed := reflect.New(field.Type())
	text, isText := value.(string)
	if unit, ok := reflect.TypeAssert[encoding.TextUnmarshaler](parsed); ok {
		if err := unit.UnmarshalText([]byte(fmt.Sprint(value))); err != nil && isText {
			return err
		} else if !isText {
			return fmt.Errorf("%w, in quotes", cmp.Or(err, errors.New("write it as text")))
		}
		field.Set(parsed.Elem())
		return nil
	}
	switch field.Kind() {
	case reflect.String:
		if !isText {
			return errors.New("write it as text, in quotes")
		}
		field.SetString(text)
	case reflect.Bool:
		truth, ok := value.(bool)
		if !ok {
			return errors.New("write true or false, without quotes")
		}
		field.SetBool(truth)
	case reflect.Uint:
		n, ok := value.(int64)
		if !ok || n < 0 {
			return errors.New("write a whole number of 0 or more, without quotes")
		}
		field.SetUint(uint64(n))
	default:
		list, ok := value.([]any)
		words := make([]string, len(list))
		for i := 0; ok && i < len(list); i++ {
			words[i], ok = list[i].(string)
		}
		if !ok {
			return errors.New(`write a list of texts in quotes, like ["a", "b"]`)
		}
		field.Set(reflect.ValueOf(words))
	}
	return nil
}
