package core

// A heap keeps the first of its items on top. Unlike container/heap it does not
// allocate for each one.
type heap[T comparable] struct {
	items  []T
	before func(a, b T) bool
}

func (h *heap[T]) len() int { return len(h.items) }

func (h *heap[T]) top() T { return h.items[0] }

func (h *heap[T]) push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.swapIfBefore(i, (i-1)/2); {
		i = (i - 1) / 2
	}
}

func (h *heap[T]) pop() T {
	top, last := h.items[0], len(h.items)-1
	h.items[0] = h.items[last]
	h.items = h.items[:last]
	for child := 1; child < last; child = 2*child + 1 {
		if child+1 < last && h.before(h.items[child+1], h.items[child]) {
			child++
		}
		if !h.swapIfBefore(child, (child-1)/2) {
			break
		}
	}
	return top
}

func (h *heap[T]) swapIfBefore(child, parent int) bool {
	if !h.before(h.items[child], h.items[parent]) {
		return false
	}
	h.items[child], h.items[parent] = h.items[parent], h.items[child]
	return true
}
