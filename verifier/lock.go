package verifier

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/lockfile"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Locked describes a lock file that has been written.
type Locked struct {
	Path string
	// Tools is the number of tools of each identity.
	Tools map[string]int
	// Changes lists how it differs from the file that it replaced.
	Changes []string
}

// Lock writes each identity's tools to the lock file beside the suite. Of the
// options it uses Progress and Ask. An error without a Locked is a mistake in the suite.
func Lock(ctx context.Context, path string, env map[string]string, o Options) (*Locked, error) {
	spec, err := suite.Read(path, environment(env))
	if err != nil {
		return nil, err
	}
	locked := &Locked{Path: lockfile.Path(path), Tools: map[string]int{}}
	lists, err := run.Tools(ctx, spec, o.driving(&Suite{spec: spec}))
	if err != nil {
		return locked, err
	}
	before, _ := lockfile.Read(locked.Path) // one that cannot be read is what this replaces
	for _, subject := range slices.Sorted(maps.Keys(lists)) {
		locked.Tools[subject] = len(lists[subject])
		if diff := rules.Diff(before.Tools[subject], lists[subject]); before.Tools != nil && diff != nil {
			locked.Changes = append(append(locked.Changes, subject+":"), diff...)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(before.Tools)) {
		if lists[subject] == nil {
			locked.Changes = append(locked.Changes, subject+" is offered no tools any more, or its key was refused, and is left out.")
		}
	}
	return locked, writeLock(locked.Path, lockfile.Lock{Tools: lists, Access: before.Access, Leaves: before.Leaves})
}

// LockAccess adds to the suite's lock file who may call what and which rows each tool leaves, as the explore steps of the run in dir found it.
func LockAccess(path, dir string) (access map[string][]string, err error) {
	lock, err := lockfile.Read(lockfile.Path(path))
	e, runErr := intact(dir)
	switch {
	case err != nil || runErr != nil:
		return nil, errors.Join(err, runErr)
	case lock.Tools == nil:
		return nil, fmt.Errorf("%s has no lock file yet", path)
	}
	lock.Access, lock.Leaves = map[string][]string{}, map[string]map[string]int{}
	for _, line := range e.Result.Explored {
		if len(line.Leaves) > 0 && !line.RowsVary {
			lock.Leaves[line.Name] = line.Leaves
		}
		for identity, access := range line.Access {
			if access == history.Allowed {
				lock.Access[identity] = append(lock.Access[identity], line.Name)
			}
		}
	}
	if len(lock.Access) == 0 {
		return nil, fmt.Errorf("in %s, no explore step made a call that succeeded", dir)
	}
	return lock.Access, writeLock(lockfile.Path(path), lock)
}

// HasExplored reports whether the folder holds a run of the suite at path, as it is now, that explored and passed.
func HasExplored(path, dir string) bool {
	e, err := intact(dir)
	content, _ := os.ReadFile(path) // no run has the digest of a file that cannot be read
	return err == nil && e.Result.Explored != nil && e.Result.Verdict == history.Pass && e.Result.Run.SuiteDigest == fmt.Sprintf("%x", sha256.Sum256(content))
}

func writeLock(path string, lock lockfile.Lock) error {
	text, err := lockfile.Encode(lock)
	if err == nil {
		err = os.WriteFile(path+".part", text, 0o644)
	}
	if err == nil {
		err = os.Rename(path+".part", path)
	}
	return err
}
