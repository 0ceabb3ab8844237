//go:build !unix

package folder

import "os"

// lock has nothing to do where a folder with an open file cannot be moved.
func lock(*os.File) bool { return true }
