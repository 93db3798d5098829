package host

import (
	"encoding/binary"
	"unsafe"
)

// The host reads a returned string after the call, so the collector must still see it.
var returned string

// What an export returns. It is not `result`, which a goroutine that was left running may be using.
var reply struct {
	_     [0]uint32
	bytes [12]byte
}

//go:wasmexport kubectl-cleanup:policy/policy@1.0.0#describe
func describe() unsafe.Pointer {
	if Describe == nil {
		panic("no policy was exported: call cleanup.Export in init, since main never runs")
	}
	return withText(0, Describe())
}

//go:wasmexport kubectl-cleanup:policy/policy@1.0.0#evaluate
func evaluate(address, length uint32) unsafe.Pointer {
	request := string(at(address, length))
	release()
	answer, reason := Evaluate(request)
	reply.bytes[0] = byte(answer)
	return withText(4, reason)
}

func withText(offset int, text string) unsafe.Pointer {
	returned = text
	address := uintptr(unsafe.Pointer(unsafe.StringData(returned)))
	binary.LittleEndian.PutUint32(reply.bytes[offset:], uint32(address))
	binary.LittleEndian.PutUint32(reply.bytes[offset+4:], uint32(len(returned)))
	return unsafe.Pointer(&reply)
}
