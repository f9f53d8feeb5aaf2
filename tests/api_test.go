package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/portals"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// Programs rely on these types being identical across packages, and on nil standing for a transport.
var (
	_ *mpi.Error                        = (*ofi.Error)(nil)
	_ *mpi.Error                        = (*portals.Error)(nil)
	_ func(...ofi.Option) rma.Transport = ofi.Transport
	_ rma.Transport                     = nil
)

// apidiff cannot compare these types with the release's, since there they belong to internal packages.
var (
	_ = mpi.Stats(struct{ Messages, Bytes, Stalls uint64 }{})
	_ = mpi.Error(struct {
		Op         string
		Rank, Peer int
		Err        error
	}{})
	_ interface {
		error
		Unwrap() error
		Timeout() bool
		Class() string
	} = (*mpi.Error)(nil)
)

func TestAPIForbidsConvertingAHandleToAnotherElementType(t *testing.T) {
	source := "package forge\nimport (\n\"" + modulePath + "/mpi\"\n\"" + modulePath + "/rma\"\n)\n"
	var refusals []string
	for i, handle := range []string{
		"mpi.Reducer", "rma.Window", "rma.Atomic", "rma.EpochChannel", "rma.Sender", "rma.Receiver", "rma.Inbox",
		"rma.ValueSender", "rma.ValueReceiver", "rma.ValueInbox",
	} {
		source += fmt.Sprintf("func _(h%d *%s[int]) { _ = (*%[2]s[*int])(h%[1]d) }\n", i, handle)
		refusals = append(refusals, fmt.Sprintf("cannot convert h%d ", i))
	}
	path := filepath.Join(t.TempDir(), "forge.go")
	check.OK(t, os.WriteFile(path, []byte(source), 0o600))
	goTool(t, ".", nil, "build", path).fails(t, refusals...)
}

// Package opaque relies on this layout.
func TestAPIHandlesHoldOnlyTheirInternalValue(t *testing.T) {
	for _, pointer := range []any{
		new(mpi.Comm), new(mpi.Request), new(mpi.File), new(mpi.View), new(mpi.Reducer[int]), new(coll.Team),
		new(rma.Window[int]), new(rma.Atomic[int]), new(rma.EpochChannel[int]),
		new(rma.Mesh), new(rma.Sender[int]), new(rma.Receiver[int]), new(rma.Inbox[int]),
		new(rma.ValueSender[int]), new(rma.ValueReceiver[int]), new(rma.ValueInbox[int]),
	} {
		handle := reflect.TypeOf(pointer).Elem()
		inner := handle.Field(handle.NumField() - 1)
		check.Equal(t, handle.String()+"'s size", handle.Size(), inner.Type.Size())
		check.Equal(t, handle.String()+"'s field is exported", inner.IsExported(), false)
	}
}

func TestAPIDocumentationNamesNoInternalPackage(t *testing.T) {
	list := goTool(t, ".", nil, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, modulePath+"/...")
	list.succeeds(t)
	var public, internal []string
	for _, path := range strings.Fields(list.output) {
		switch top, _, _ := strings.Cut(strings.TrimPrefix(path, modulePath+"/"), "/"); top {
		case "internal":
			internal = append(internal, filepath.Base(path))
		case "cgo", "examples", "tests":
		default:
			public = append(public, path)
		}
	}
	for _, path := range public { // a name such as mpi means the public package
		internal = slices.DeleteFunc(internal, func(name string) bool { return name == filepath.Base(path) })
	}
	name := regexp.MustCompile(`\b(` + strings.Join(internal, "|") + `)\.[A-Z]\w*`)
	// Comments are indented by four spaces, or start with two slashes. Their examples may have a variable called mesh.
	comment := regexp.MustCompile(`(?m)^    .*|//.*`)
	for _, path := range public {
		doc := goTool(t, ".", nil, "doc", "-all", path)
		doc.succeeds(t)
		start := regexp.MustCompile(`(?m)^(CONSTANTS|VARIABLES|FUNCTIONS|TYPES)$`).FindStringIndex(doc.output)
		if start == nil {
			t.Fatalf("%s declares nothing:\n%s", path, doc.output)
		}
		declarations := comment.ReplaceAllString(doc.output[start[0]:], "")
		check.Equal(t, "internal names in "+path, name.FindAllString(declarations, -1), nil)
	}
}

// Error is an alias, which go doc does not follow, so its comment has to list what it has.
func TestAPIDocumentationListsTheFieldsAndMethodsOfError(t *testing.T) {
	doc := goTool(t, ".", nil, "doc", modulePath+"/mpi.Error")
	doc.succeeds(t)
	text := strings.Join(strings.Fields(doc.output), " ")
	pointer := reflect.ValueOf(&mpi.Error{})
	for _, field := range reflect.VisibleFields(pointer.Type().Elem()) {
		check.Contains(t, text, fmt.Sprintf(" %s %v //", field.Name, field.Type))
	}
	for i := range pointer.NumMethod() {
		signature := strings.TrimPrefix(pointer.Method(i).Type().String(), "func")
		check.Contains(t, text, " "+pointer.Type().Method(i).Name+signature+" //")
	}
}
