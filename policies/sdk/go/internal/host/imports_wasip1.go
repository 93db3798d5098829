package host

import (
	"errors"
	"sync"
	"unsafe"
)

// A result of more than one word is written to a place that the caller gives.
var result struct {
	_     [0]uint32
	bytes [16]byte
}

// Any allocation may switch goroutines, so one holds `result` and the arena until it has copied them.
var turn sync.Mutex

func endTurn() {
	release()
	turn.Unlock()
}

// The layout of the record `object`.
const (
	handleAt       = 0
	nameAt         = 4
	hasNamespaceAt = 12
	namespaceAt    = 16
	uidAt          = 24
	terminatingAt  = 32
	fieldsAt       = 36
	objectSize     = 44
)

// Open starts a list. Its handle is never dropped, since the instance ends with the evaluation.
//
//go:wasmimport kubectl-cleanup:policy/host@1.0.0 [constructor]listing
func Open(query string) uint32

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 [method]listing.next-page
func nextPage(listing uint32, result unsafe.Pointer)

// NextPage gives the next objects, or false at the end of the list.
func NextPage(listing uint32) ([]Object, bool, error) {
	turn.Lock()
	defer endTurn()
	nextPage(listing, unsafe.Pointer(&result))
	answer := result.bytes[:]
	if answer[0] == 1 {
		return nil, false, errors.New(text(answer, 4))
	}
	if answer[4] == 0 {
		return nil, false, nil
	}
	page := make([]Object, word(answer, 12))
	records := at(word(answer, 8), word(answer, 12)*objectSize)
	for i := range page {
		record := records[i*objectSize:]
		page[i] = Object{
			Handle:      word(record, handleAt),
			Name:        text(record, nameAt),
			UID:         text(record, uidAt),
			Terminating: record[terminatingAt] == 1,
			Fields:      []byte(text(record, fieldsAt)),
		}
		if record[hasNamespaceAt] == 1 {
			page[i].Namespace = text(record, namespaceAt)
		}
	}
	return page, true, nil
}

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 discover
func discover(cluster string, result unsafe.Pointer)

func Discover(cluster string) (string, error) {
	turn.Lock()
	defer endTurn()
	discover(cluster, unsafe.Pointer(&result))
	if result.bytes[0] == 1 {
		return "", errors.New(text(result.bytes[:], 4))
	}
	return text(result.bytes[:], 4), nil
}

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 propose
func Propose(step string) uint32

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 outcome-of
func outcomeOf(step string, result unsafe.Pointer)

// OutcomeOf gives the index of a case of the enum `outcome`, or false.
func OutcomeOf(step string) (uint8, bool) {
	turn.Lock()
	defer endTurn()
	outcomeOf(step, unsafe.Pointer(&result))
	return result.bytes[1], result.bytes[0] == 1
}

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 keep
func Keep(object uint32, reason string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 protect
func Protect(object uint32, reason string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 note
func Note(text string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 warn
func Warn(text string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 problem
func Problem(text string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 wake-at
func WakeAt(time string)

//go:wasmimport kubectl-cleanup:policy/host@1.0.0 split
func Split(part string, optional bool)
