package verifier

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/check"
	"github.com/mcpverify/mcpverify/verifier/internal/drive"
	"github.com/mcpverify/mcpverify/verifier/internal/lockfile"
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
	lists, err := drive.Tools(ctx, spec, o.driving(&Suite{spec: spec}))
	if err != nil {
		return locked, err
	}
	before, _ := lockfile.Read(locked.Path) // one that cannot be read is what this replaces
	for _, subject := range slices.Sorted(maps.Keys(lists)) {
		locked.Tools[subject] = len(lists[subject])
		if diff := check.Diff(before[subject], lists[subject]); before != nil && diff != nil {
			locked.Changes = append(append(locked.Changes, subject+":"), diff...)
		}
	}
	text, err := lockfile.Encode(lists)
	if err == nil {
		err = os.WriteFile(locked.Path+".part", text, 0o644)
	}
	if err == nil {
		err = os.Rename(locked.Path+".part", locked.Path)
	}
	return locked, err
}
