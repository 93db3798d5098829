// Package args gives the program a name. The sandbox has no arguments, and klog, which k8s.io/api
// imports, reads os.Args[0] as it starts.
//
// It must import nothing but os. Go then starts it before path/filepath, which klog waits for.
package args

import "os"

func init() {
	if len(os.Args) == 0 {
		os.Args = []string{"policy"}
	}
}
