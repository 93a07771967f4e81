package format

import (
	"reflect"
	"sync"
)

// record is a part of a profile that has something to check. Any struct below
// Profile that has this method is found by its type, so nothing lists them.
type record interface{ validate(*validator) }

// Addresses visits every address in the profile. That of a static variable, which
// its field marks with the tag `address:"data"`, is no return address.
func (p *Profile) Addresses(visit func(at Frame, isData bool)) {
	p.eachRecord(func(r record, tag reflect.StructTag) {
		if frame, ok := r.(*Frame); ok {
			visit(*frame, tag.Get("address") == "data")
		}
	})
}

// recordVisitor is given a record, and the tag of the field that holds it.
type recordVisitor func(record, reflect.StructTag)

// eachRecord visits the profile and the records in it, each before its parts.
func (p *Profile) eachRecord(visit recordVisitor) { profileWalker()(reflect.ValueOf(p), visit) }

// walker visits the records in a value of one type.
type walker func(reflect.Value, recordVisitor)

var profileWalker = sync.OnceValue(func() walker { return newWalker(reflect.TypeFor[*Profile](), "") })

// newWalker returns nil for a type that holds no record, so that lists of numbers
// cost nothing. No type may hold itself: trees in a profile link by index.
func newWalker(t reflect.Type, tag reflect.StructTag) walker {
	if t.Kind() == reflect.Struct {
		return newStructWalker(t, tag)
	}
	if t.Kind() != reflect.Pointer && t.Kind() != reflect.Slice {
		return nil
	}
	walkElement := newWalker(t.Elem(), tag)
	if walkElement == nil {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		return func(pointer reflect.Value, visit recordVisitor) {
			if !pointer.IsNil() {
				walkElement(pointer.Elem(), visit)
			}
		}
	}
	return func(list reflect.Value, visit recordVisitor) {
		for i := range list.Len() {
			walkElement(list.Index(i), visit)
		}
	}
}

func newStructWalker(t reflect.Type, tag reflect.StructTag) walker {
	var steps []walker
	if reflect.PointerTo(t).Implements(reflect.TypeFor[record]()) {
		steps = append(steps, func(value reflect.Value, visit recordVisitor) {
			visit(value.Addr().Interface().(record), tag)
		})
	}
	for i := range t.NumField() {
		if walkField := newWalker(t.Field(i).Type, t.Field(i).Tag); walkField != nil {
			steps = append(steps, func(value reflect.Value, visit recordVisitor) { walkField(value.Field(i), visit) })
		}
	}
	if len(steps) == 0 {
		return nil
	}
	return func(value reflect.Value, visit recordVisitor) {
		for _, step := range steps {
			step(value, visit)
		}
	}
}
