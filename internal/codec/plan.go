package codec

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"
)

// way says how the values of a type travel.
type way uint8

const (
	whole    way = iota // CBOR's library takes all of the value, and gives back an equal one
	inParts             // it would not, so it gets the parts one by one
	asMemory            // a slice of numbers is one string of bytes, which spares the library a step for each
	asBinary            // by the type's own methods, here and below
	asGob
	asText
)

// plan is what is known of a type.
type plan struct {
	way       way
	key, elem *plan
	fields    []field
}

type field struct {
	index []int
	*plan
}

// root is the plan of a type that is sent, with a hash of its structure, or why it cannot be sent.
type root struct {
	*plan
	hash uint64
	err  error
}

var roots sync.Map // reflect.Type to *root

func rootOf(t reflect.Type) *root {
	if r, ok := roots.Load(t); ok {
		return r.(*root)
	}
	hash := fnv.New64a()
	p := planner{structure: hash, open: map[reflect.Type]*plan{}}
	r := &root{plan: p.plan(t, "")}
	r.hash, r.err = hash.Sum64(), p.err
	roots.Store(t, r)
	return r
}

// Hash returns the hash of a type's structure, which Unmarshal compares, or why values of the type cannot be sent.
func Hash(t reflect.Type) (uint64, error) {
	t, _ = base(t)
	r := rootOf(t)
	return r.hash, r.err
}

type planner struct {
	structure io.Writer              // gets the kinds and the names of the fields, but not those of the types
	open      map[reflect.Type]*plan // the types that the one in hand is a part of
	err       error
}

var errorType = reflect.TypeFor[error]()

func (p *planner) refuse(t reflect.Type, path, why string) {
	if path != "" {
		path = " in field " + path
	}
	if p.err == nil {
		p.err = fmt.Errorf("%v%s %s", t, path, why)
	}
}

func (p *planner) plan(t reflect.Type, path string) *plan {
	_, _ = fmt.Fprint(p.structure, t.Kind(), "(") // a hash cannot fail
	defer func() { _, _ = io.WriteString(p.structure, ")") }()
	if outer := p.open[t]; outer != nil { // a value of it may be a cycle, which the library would follow for ever
		outer.way = inParts
		return outer
	}
	made := &plan{way: ownWay(t)}
	if made.way >= asBinary {
		_, _ = fmt.Fprint(p.structure, t)
		return made
	}
	p.open[t] = made
	defer delete(p.open, t)
	part := func(t reflect.Type, path string) *plan {
		inner := p.plan(t, path)
		if inner.way != whole {
			made.way = inParts
		}
		return inner
	}
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		p.refuse(t, path, "has no meaning in another process")
	case reflect.Interface:
		if made.way = inParts; t != errorType && t.NumMethod() > 0 {
			p.refuse(t, path, "is an interface other than error and any")
		}
		_, _ = fmt.Fprint(p.structure, t.NumMethod())
	case reflect.Complex64, reflect.Complex128, reflect.Uintptr:
		made.way = inParts
	case reflect.Pointer:
		if made.elem = part(t.Elem(), path); t.Elem().Kind() > reflect.Array && t.Elem().Kind() < reflect.String {
			made.way = inParts // the library has one null, for a nil pointer and for a pointer to what is nil
		}
	case reflect.Map:
		if made.key = part(t.Key(), path); t.Key().Kind() >= reflect.Array && t.Key().Kind() != reflect.String {
			made.way = inParts
		}
		made.elem = part(t.Elem(), path)
	case reflect.Array:
		_, _ = fmt.Fprint(p.structure, t.Len())
		made.elem = part(t.Elem(), path)
	case reflect.Slice:
		made.elem = part(t.Elem(), path)
		if kind := t.Elem().Kind(); kind >= reflect.Int && kind <= reflect.Complex128 && kind != reflect.Uint8 && made.elem.way < asBinary {
			made.way = asMemory
		}
	case reflect.Struct:
		eachField(t, nil, func(f reflect.StructField) {
			if f.Anonymous || f.Tag != "" { // either could make the library leave a field out
				made.way = inParts
			}
			if outOfReach(f) {
				p.refuse(f.Type, path+"."+f.Name, "is embedded under an unexported name, so the receiver could not set it")
			}
			if f.IsExported() {
				_, _ = io.WriteString(p.structure, f.Name)
				made.fields = append(made.fields, field{f.Index, part(f.Type, path+"."+f.Name)})
			}
		})
		if len(made.fields) == 0 && t.Size() > 0 {
			p.refuse(t, path, "has no exported fields")
		}
	}
	return made
}

// eachField visits the fields of a struct, and those of each unexported struct that it embeds.
func eachField(t reflect.Type, index []int, visit func(reflect.StructField)) {
	for i := range t.NumField() {
		f := t.Field(i)
		f.Index = slices.Concat(index, []int{i})
		if visit(f); f.Anonymous && !f.IsExported() && f.Type.Kind() == reflect.Struct {
			eachField(f.Type, f.Index, visit)
		}
	}
}

// ownWay returns the way that a type's methods give it, or else whole if it has none that the library might call.
func ownWay(t reflect.Type) way {
	pointer := reflect.PointerTo(t)
	has := func(a, b reflect.Type) bool { return pointer.Implements(a) && pointer.Implements(b) }
	switch {
	case t.Kind() == reflect.Interface || pointer.NumMethod() == 0:
		return whole
	case borrowsMethods(t):
	case has(reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()):
		return asBinary
	case has(reflect.TypeFor[gob.GobEncoder](), reflect.TypeFor[gob.GobDecoder]()):
		return asGob
	case t.Kind() == reflect.Struct && has(reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()):
		return asText
	}
	if hasMethod(t, "MarshalBinary", "UnmarshalBinary", "MarshalCBOR", "UnmarshalCBOR") {
		return inParts
	}
	return whole
}

// borrowsMethods reports whether t is a struct whose encoding methods may be those of an embedded field, and would then be wrong for
// it: they would leave out the other fields that travel, or decode through a nil pointer.
func borrowsMethods(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if !f.Anonymous || !hasMethod(f.Type, "MarshalBinary", "UnmarshalBinary", "GobEncode", "GobDecode", "MarshalText", "UnmarshalText") {
			continue
		}
		wrong := f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Interface || borrowsMethods(f.Type)
		eachField(t, nil, func(other reflect.StructField) { wrong = wrong || other.Index[0] != i && other.IsExported() })
		if wrong {
			return true
		}
	}
	return false
}

// hasMethod reports whether t, or a pointer to it, has a method of one of the names.
func hasMethod(t reflect.Type, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, onValue := t.MethodByName(name)
		_, onPointer := reflect.PointerTo(t).MethodByName(name)
		return onValue || onPointer
	})
}

// outOfReach reports whether f is an embedded field that is part of its struct's API, but that another package cannot set.
func outOfReach(f reflect.StructField) bool {
	if !f.Anonymous || f.IsExported() {
		return false
	}
	return f.Type == errorType || f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(f.Type.Elem()), reflect.StructField.IsExported)
}

// boxed lists the types that an any may hold. A message names one by its place, so new ones go at the end.
var boxed = func() (types []reflect.Type) {
	for _, t := range []reflect.Type{
		errorType, reflect.TypeFor[any](), reflect.TypeFor[bool](), reflect.TypeFor[string](),
		reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
		reflect.TypeFor[uint](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
		reflect.TypeFor[uintptr](), reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](),
		reflect.TypeFor[complex128](), reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](),
	} {
		types = append(types, t, reflect.SliceOf(t), reflect.MapOf(reflect.TypeFor[string](), t))
	}
	return types
}()
