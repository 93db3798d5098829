package host

import (
	"encoding/binary"
	"unsafe"
)

// The host writes its answers into this array. Go's allocator cannot serve it: it is first asked
// before the runtime has started, and it may read the clock, which the canonical ABI forbids then.
var arena struct {
	_     [0]uint64
	bytes [32 << 20]byte
}

// The first `reserved` bytes are the WASI adapter's, which takes them while the runtime starts.
var used, reserved uint32

func init() { reserved = used }

// Without a stack check, the scheduler cannot run here either. The host knows the size of a UTF-8
// string beforehand, so it never grows a block.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, align, size uint32) uint32 {
	start := (used + align - 1) &^ (align - 1)
	if size > uint32(len(arena.bytes))-start {
		// Out of bounds, so that the host stops the policy.
		return -align
	}
	used = start + size
	return uint32(uintptr(unsafe.Pointer(&arena))) + start
}

// release frees the host's last answer.
func release() { used = reserved }

// at gives the block that an address and a length name. It is valid until release.
func at(address, length uint32) []byte {
	if length == 0 {
		return nil
	}
	start := address - uint32(uintptr(unsafe.Pointer(&arena)))
	return arena.bytes[start : start+length]
}

// word reads a 32-bit field.
func word(record []byte, offset int) uint32 {
	return binary.LittleEndian.Uint32(record[offset:])
}

// text copies a string field.
func text(record []byte, offset int) string {
	return string(at(word(record, offset), word(record, offset+4)))
}
