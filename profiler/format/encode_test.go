package format

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func byTheLibrary(t testing.TB, values ...any) []byte {
	t.Helper()
	var buffer bytes.Buffer
	encoder := msgpack.NewEncoder(&buffer)
	encoder.UseCompactInts(true)
	encoder.SetSortMapKeys(true)
	check(t, encoder.EncodeMulti(values...))
	return buffer.Bytes()
}

// fill gives every field a value, which is often empty or at the edge of a width.
func fill(v reflect.Value, random *rand.Rand) {
	if !v.CanSet() || random.IntN(5) == 0 {
		return
	}
	edge := uint64(1)<<random.IntN(64) - random.Uint64N(3) + 1
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(edge) * (1 - 2*random.Int64N(2)))
	case v.CanUint():
		v.SetUint(edge)
	case v.CanFloat():
		v.SetFloat(random.NormFloat64())
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(strings.Repeat("é", random.IntN(20)))
	case kind == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"b": "1", "a": "", "c": "2"}))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case kind == reflect.Slice:
		length := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			fill(v.Index(i), random)
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random)
		}
	}
}

func TestEncodingIsTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var values []any
	for range 300 {
		for _, file := range []any{new(Profile), new(traceBlock), new(PackIndex)} {
			fill(reflect.ValueOf(file).Elem(), random)
			values = append(values, file)
		}
	}
	for _, length := range []int{0, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		values = append(values, make([]int, length), make([]byte, length), strings.Repeat("a", length))
	}
	for _, value := range values {
		if got, want := appendValue(nil, value), byTheLibrary(t, value); !bytes.Equal(got, want) {
			t.Fatalf("a %T: got %.2000x, want %.2000x", value, got, want)
		}
	}
}

func TestAnEncoderLeavesNoGarbageForRecords(t *testing.T) {
	var encoder Encoder
	allocations := func(peers int) float64 {
		p := example()
		p.Peers = make([]Peer, peers)
		return testing.AllocsPerRun(5, func() {
			_, err := encoder.Encode(p)
			check(t, err)
		})
	}
	if few, many := allocations(1), allocations(1000); many > few {
		t.Errorf("got %v allocations with 1,000 peers, and %v with one", many, few)
	}
}
