#!/bin/sh
# Writes the licences of everything that is compiled into the library and the tool.
#
#   notices.sh GO FILE
set -eu

go=$1 file=$2

# notice TITLE <TEXT
notice() {
  printf '\n======== %s\n\n' "$1"
  tr -d '\r'
}

# Go names no folder for a vendored module.
folder='{{or .Dir (print "vendor/" .Path)}}'

modules=$("$go" list -deps -f "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} $folder{{end}}{{end}}" ./shim ./profiler/cmd/commlens)
{
  echo "commlens contains the following works of others. SQLite is in the public domain."
  # Some distributions keep Go's licence elsewhere. x/sys has the same text.
  licence=$("$go" env GOROOT)/LICENSE
  [ -f "$licence" ] || licence=$("$go" list -m -f "$folder" golang.org/x/sys)/LICENSE
  notice "The Go runtime and standard library" <"$licence"
  echo "$modules" | LC_ALL=C sort -u | while read -r path version home; do
    [ -n "$path" ] || continue
    names=$(find "$home" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' | LC_ALL=C sort)
    [ -n "$names" ] || { echo "notices: $path has no licence file" >&2; exit 1; }
    echo "$names" | while read -r name; do notice "$path $version: ${name##*/}" <"$name"; done
  done
  # zstd holds works with notices of their own, which only their sources give.
  zstd=$("$go" list -m -f "$folder" github.com/DataDog/zstd)
  sed -n '/Copyright.*Yuta Mori/,/DEALINGS IN THE SOFTWARE/s/^ \* \{0,1\}//p' "$zstd/divsufsort.h" | notice "libdivsufsort-lite, in zstd"
  sed -n '/Copyright (C)/,/SUCH DAMAGE/p; /SUCH DAMAGE/q' "$zstd/zstd_v07.c" | notice "The decoders of older formats, in zstd"
} >"$file.new"
mv "$file.new" "$file"
