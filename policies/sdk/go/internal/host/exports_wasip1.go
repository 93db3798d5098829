package host

import (
	"encoding/binary"
	"unsafe"
)

// The host reads a returned string after the call, so the collector must still see it.
var returned string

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
	result.bytes[0] = byte(answer)
	return withText(4, reason)
}

func withText(offset int, text string) unsafe.Pointer {
	returned = text
	address := uintptr(unsafe.Pointer(unsafe.StringData(returned)))
	binary.LittleEndian.PutUint32(result.bytes[offset:], uint32(address))
	binary.LittleEndian.PutUint32(result.bytes[offset+4:], uint32(len(returned)))
	return unsafe.Pointer(&result)
}
