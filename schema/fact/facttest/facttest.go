// Package facttest draws arbitrary values of the schema's types, for tests of their encodings.
package facttest

import (
	"reflect"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/decimal"
)

// Any fills every field by reflection, so that a new one is tested without being listed.
func Any[T any]() *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) (v T) {
		fill(t, reflect.ValueOf(&v).Elem())
		return v
	})
}

var texts = rapid.OneOf(rapid.SampledFrom([]string{"a", "affected", "{", `"`, `\`, "<&>", "\x7f", "\u2028"}),
	rapid.StringN(1, 8, -1).Filter(func(s string) bool { return !strings.Contains(s, "\x00") }))

// fill leaves a part zero now and then. An empty list is nil.
func fill(t *rapid.T, v reflect.Value) {
	if rapid.IntRange(0, 7).Draw(t, "zero") == 7 {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.UnixMicro(rapid.Int64Range(0, 1<<52).Draw(t, "time")).UTC()
		return
	case *decimal.Decimal:
		*target = decimal.New(rapid.Int64Range(-1000, 1000).Draw(t, "digits"), -rapid.Int32Range(0, 4).Draw(t, "places"))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(texts.Draw(t, "text"))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64Range(0, 1<<30).Draw(t, "number"))
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "number"))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	case reflect.Slice:
		n := rapid.IntRange(1, 3).Draw(t, "length")
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case reflect.Array:
		for i := range min(v.Len(), 3) {
			fill(t, v.Index(i))
		}
	default:
		t.Fatalf("no value of %s can be drawn", v.Type())
	}
}
