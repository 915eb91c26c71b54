package store

import "sluice/internal/workflow"

// A span is a number of jobs in a row that have one mark.
type span struct {
	_     struct{} `cbor:",toarray"`
	Count int
	Mark  workflow.Mark
}

func encodeMarks(marks []workflow.Mark) []byte {
	spans := []span{}
	for i, mark := range marks {
		if i == 0 || mark != marks[i-1] {
			spans = append(spans, span{Mark: mark})
		}
		spans[len(spans)-1].Count++
	}
	return must(encoding.Marshal(spans))
}

func decodeMarks(data []byte) (marks []workflow.Mark, err error) {
	var spans []span
	if data != nil {
		err = decoding.Unmarshal(data, &spans)
	}
	for _, s := range spans {
		for range s.Count {
			marks = append(marks, s.Mark)
		}
	}
	return marks, err
}
