// Shim is the Go runtime as a C archive. Its exports have a package of their own: if
// this one used cgo, Go would compile zstd's C anew in every build.
package main

import _ "commlens/shim/exports"

func main() {}
