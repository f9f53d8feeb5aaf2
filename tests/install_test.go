package tests

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

const (
	modulePath = "github.com/weft-hpc/weft"
	version    = "v0.1.0"
)

func put(t *testing.T, path, content string) {
	t.Helper()
	check.OK(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

// publish puts this tree in a module proxy's directory, and in a git repository.
func publish(t *testing.T, proxy, repository string) {
	t.Helper()
	base := filepath.Join(proxy, modulePath, "@v", version)
	put(t, filepath.Join(filepath.Dir(base), "list"), version)
	put(t, base+".info", `{"Version":"`+version+`"}`)
	put(t, base+".mod", text("../go.mod"))
	file := check.Must(os.Create(base + ".zip"))
	archive := zip.NewWriter(file)
	check.OK(t, fs.WalkDir(os.DirFS(".."), ".", func(path string, entry fs.DirEntry, err error) error {
		if entry.IsDir() && (path == ".git" || path == "build" || path == "tests/grpc") { // the last is a module of its own
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && path != ".git" {
			put(t, filepath.Join(repository, path), text("../"+path))
			check.Must(check.Must(archive.Create(modulePath + "@" + version + "/" + path)).Write([]byte(text("../" + path))))
		}
		return err
	}), archive.Close(), file.Close())
	git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test commit -qm test && git tag "+version)
	git.Dir, git.Env = repository, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	output, err := git.CombinedOutput()
	result{string(output), err}.succeeds(t)
}

func TestInstallingAsAUserWould(t *testing.T) {
	dir := t.TempDir()
	proxy, repository := dir+"/proxy", dir+"/repository"
	publish(t, proxy, repository)
	put(t, dir+"/gitconfig", `[url "file://`+repository+`"]`+"\ninsteadOf = https://"+modulePath+"\n")
	others := "file://" + strings.TrimSpace(goTool(t, ".", nil, "env", "GOMODCACHE").output) + "/cache/download"
	common := []string{"GOSUMDB=off", "GOFLAGS=-modcacherw", "GOWORK=off", "GOTOOLCHAIN=local", "GOMODCACHE=" + dir + "/modules", "GOBIN=" + dir, "CGO_CFLAGS=-O0"}
	sources := [][]string{
		append(slices.Clone(common), "GOPROXY=file://"+proxy+","+others),
		append(slices.Clone(common), "GOPROXY="+others, "GOPRIVATE="+modulePath, "GIT_CONFIG_GLOBAL="+dir+"/gitconfig"),
	}
	// Both sources fill the same paths, so the second finds the first's objects if it has the same files.
	for _, env := range sources {
		user := dir + "/user"
		check.OK(t, os.RemoveAll(user), os.RemoveAll(dir+"/modules"))
		put(t, user+"/go.mod", "module user\n\ngo 1.24\n")
		put(t, user+"/main.go", text("../examples/pipeline/main.go"))
		put(t, user+"/all.go", "package main\n\nimport (\n_ \""+modulePath+"/ofi\"\n_ \""+modulePath+"/portals\"\n_ \""+modulePath+"/rma/coll\"\n)\n")
		goTool(t, user, env, "get", modulePath+"/mpi@"+version).succeeds(t)
		goTool(t, user, append(env, "CGO_ENABLED=0"), "build").fails(t, "Weft needs cgo: install a C compiler")
		for _, mode := range []string{"-mod=mod", "-mod=vendor"} {
			if mode == "-mod=vendor" {
				goTool(t, user, env, "mod", "vendor").succeeds(t)
			}
			goTool(t, user, env, "build", mode, "-o", "program").succeeds(t)
			run(t, 4, nil, user+"/program").succeeds(t, "sum: 998500500")
		}
	}
	// mpicc alone knows where mpi.h is.
	goTool(t, dir, append(sources[0], "CC=cc"), "install", modulePath+"/cmd/weft@"+version).succeeds(t)
	run(t, 2, nil, dir+"/weft", "threadtest", "1", "1000", "2").succeeds(t, "SUCCESS")
}
