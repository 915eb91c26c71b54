package link

import "sluice/internal/workflow"

// Bounds on the memory and the time that matching takes. Ordinary patterns need
// a few steps for each byte of an id.
const (
	maxTrieNodes = 16_000_000
	maxTrieSteps = 1_000_000_000
)

// A trie matches an id against all patterns at once, as workflow.Match does for
// one. An id meets only the patterns whose beginnings it fits.
type trie struct {
	nodes    []trieNode // nodes[0] is the root, so 0 also means none
	patterns []*pattern // patterns[0] is unused, for the same reason
	matches  int
	steps    int

	job workflow.JobIndex // the one on offer
	id  string
}

type trieNode struct {
	child, sibling int32 // the bytes that may follow, as a list
	star           int32 // the * that may follow
	pattern        int32 // the one that ends here
	reachedBy      workflow.JobIndex
	label          byte
}

func newTrie() *trie { return &trie{nodes: make([]trieNode, 1), patterns: make([]*pattern, 1)} }

// add returns the pattern in which offer collects the matches of text.
func (t *trie) add(text string) *pattern {
	var at int32
	for _, label := range []byte(text) {
		next := t.nodes[at].star
		switch {
		case label != '*':
			next = t.child(at, label)
		case t.nodes[at].label == '*':
			continue
		}
		if next == 0 {
			next = t.grow(at, label)
		}
		at = next
	}
	if t.nodes[at].pattern == 0 {
		t.nodes[at].pattern = int32(len(t.patterns))
		t.patterns = append(t.patterns, &pattern{})
	}
	return t.patterns[t.nodes[at].pattern]
}

func (t *trie) grow(parent int32, label byte) int32 {
	index, node := int32(len(t.nodes)), trieNode{label: label, reachedBy: -1}
	if label == '*' {
		t.nodes[parent].star = index
	} else {
		node.sibling, t.nodes[parent].child = t.nodes[parent].child, index
	}
	t.nodes = append(t.nodes, node)
	return index
}

func (t *trie) child(parent int32, label byte) int32 {
	at := t.nodes[parent].child
	for at != 0 && t.nodes[at].label != label {
		at = t.nodes[at].sibling
	}
	return at
}

// offer adds a job to each pattern that its id fits.
func (t *trie) offer(job workflow.JobIndex, id string) {
	t.job, t.id = job, id
	t.walk(0, 0)
}

// walk follows the id, from a position in it, down from a node.
func (t *trie) walk(at int32, position int) {
	for ; ; position++ {
		t.steps++
		if star := t.nodes[at].star; star != 0 {
			t.enterStar(star, position)
		}
		if position == len(t.id) {
			t.accept(at)
			return
		}
		if at = t.child(at, t.id[position]); at == 0 {
			return
		}
	}
}

// enterStar acts only on an id's first arrival. That is also its earliest
// position, and so leaves open all that a later one would.
func (t *trie) enterStar(star int32, position int) {
	if t.nodes[star].reachedBy == t.job {
		return
	}
	t.nodes[star].reachedBy = t.job
	t.accept(star)
	if t.nodes[star].child != 0 {
		for ; position < len(t.id); position++ {
			t.walk(star, position)
		}
	}
}

func (t *trie) accept(at int32) {
	if p := t.patterns[t.nodes[at].pattern]; p != nil {
		p.matches = append(p.matches, t.job)
		t.matches++
	}
}
