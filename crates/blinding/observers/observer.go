// Records what the blinded tests observe, as plain data. It shares a process with the work, so nothing here is trusted.
//
// All names have a prefix, since they share the package's scope. The code compiles as Go 1.11.

package PACKAGE

import (
	tranchelockJSON "encoding/json"
	tranchelockFmt "fmt"
	tranchelockOS "os"
	tranchelockReflect "reflect"
	tranchelockRuntime "runtime"
	tranchelockStrings "strings"
	tranchelockSync "sync"
	tranchelockAtomic "sync/atomic"
	tranchelockTesting "testing"
	tranchelockUTF8 "unicode/utf8"
)

const (
	tranchelockMaxDepth      = 24
	tranchelockMaxValueCount = 500000
)

// A tranchelockUnused is never called. It keeps the variables of a removed operand in use.
type tranchelockUnused func()

type tranchelockObject map[string]interface{}

// The context of each test, by the id of its goroutine.
var tranchelockContexts tranchelockSync.Map

// The start count of each subtest, keyed by its context without the count suffix.
var tranchelockStartCounts tranchelockSync.Map

func tranchelockGetGoroutine() string {
	var stack [32]byte
	return tranchelockStrings.Fields(string(stack[:tranchelockRuntime.Stack(stack[:], false)]))[1]
}

func tranchelockEnter(context string) {
	tranchelockContexts.Store(tranchelockGetGoroutine(), context)
}

func tranchelockWrap(label string, test func(*tranchelockTesting.T)) func(*tranchelockTesting.T) {
	parent, _ := tranchelockContexts.Load(tranchelockGetGoroutine())
	context := tranchelockFmt.Sprintf("%v/%s", parent, label)
	counter, _ := tranchelockStartCounts.LoadOrStore(context, new(int32))
	if count := tranchelockAtomic.AddInt32(counter.(*int32), 1) - 1; count > 0 {
		context = tranchelockFmt.Sprintf("%s#%02d", context, count)
	}
	return func(t *tranchelockTesting.T) {
		tranchelockEnter(context)
		test(t)
	}
}

func tranchelockHideTitle(tranchelockUnused) string { return "t" }

func tranchelockEncode(value tranchelockReflect.Value, depth int, count *int) interface{} {
	if *count++; depth > tranchelockMaxDepth || *count > tranchelockMaxValueCount {
		return tranchelockObject{}
	}
	if tranchelockIsNilValue(value) {
		return nil
	}
	encode := func(part tranchelockReflect.Value) interface{} { return tranchelockEncode(part, depth+1, count) }
	items := []interface{}{}
	switch kind := value.Kind(); {
	case kind == tranchelockReflect.Bool:
		return value.Bool()
	case kind <= tranchelockReflect.Int64:
		return value.Int()
	case kind <= tranchelockReflect.Uintptr:
		return value.Uint()
	case kind <= tranchelockReflect.Float64:
		return tranchelockObject{"number": tranchelockFmt.Sprint(value.Float())}
	case kind == tranchelockReflect.String:
		return value.String()
	case kind == tranchelockReflect.Ptr || kind == tranchelockReflect.Interface:
		return tranchelockEncode(value.Elem(), depth, count)
	case kind == tranchelockReflect.Slice && value.Type().Elem().Kind() == tranchelockReflect.Uint8 && tranchelockUTF8.Valid(value.Bytes()):
		return string(value.Bytes())
	case kind == tranchelockReflect.Slice || kind == tranchelockReflect.Array:
		for index := 0; index < value.Len(); index++ {
			items = append(items, encode(value.Index(index)))
		}
		return items
	case kind == tranchelockReflect.Chan && value.Len() == 0:
		return items
	case kind == tranchelockReflect.Map:
		for _, key := range value.MapKeys() {
			items = append(items, []interface{}{encode(key), encode(value.MapIndex(key))})
		}
	case kind == tranchelockReflect.Struct:
		for index := 0; index < value.NumField(); index++ {
			items = append(items, []interface{}{value.Type().Field(index).Name, encode(value.Field(index))})
		}
	default:
		return tranchelockObject{}
	}
	return tranchelockObject{"map": items}
}

// tranchelockObserve records operands under label. It replaces a failure condition, so it returns false.
func tranchelockObserve(label string, operands ...interface{}) bool {
	values := []interface{}{}
	for _, operand := range operands {
		if _, isUnused := operand.(tranchelockUnused); !isUnused {
			values = append(values, tranchelockEncode(tranchelockReflect.ValueOf(operand), 0, new(int)))
		}
	}
	context, _ := tranchelockContexts.Load(tranchelockGetGoroutine())
	encoded, _ := tranchelockJSON.Marshal(values)
	path := tranchelockFmt.Sprint("OUTPUT_DIRECTORY/", tranchelockOS.Getpid())
	if file, err := tranchelockOS.OpenFile(path, tranchelockOS.O_CREATE|tranchelockOS.O_APPEND|tranchelockOS.O_WRONLY, 0600); err == nil {
		tranchelockFmt.Fprintf(file, "%v\t%s\t%s\n", context, label, encoded)
		file.Close()
	}
	return false
}

func tranchelockAssert(label string, operands ...interface{}) bool {
	return !tranchelockObserve(label, operands...)
}

func tranchelockFollow(label string, condition bool) bool {
	tranchelockObserve(label, condition)
	return condition
}

// tranchelockGuard evaluates an operand that the original condition may have short-circuited.
func tranchelockGuard(evaluate func() interface{}) interface{} {
	defer func() { _ = recover() }()
	return evaluate()
}

func tranchelockIsNilValue(value tranchelockReflect.Value) bool {
	kind := value.Kind()
	return !value.IsValid() || kind >= tranchelockReflect.Chan && kind <= tranchelockReflect.Slice && value.IsNil()
}

func tranchelockIsNil(value interface{}) bool {
	return tranchelockIsNilValue(tranchelockReflect.ValueOf(value))
}

func tranchelockGetLength(value interface{}) interface{} {
	return tranchelockGuard(func() interface{} { return tranchelockReflect.ValueOf(value).Len() })
}

func tranchelockGetMessage(err error) interface{} {
	return tranchelockGuard(func() interface{} { return err.Error() })
}

func tranchelockPanics(action func()) (hasPanicked bool) {
	defer func() { _ = recover() }()
	hasPanicked = true
	action()
	return false
}

func tranchelockDiff(label string, operands ...interface{}) string {
	tranchelockObserve(label, operands...)
	return ""
}
