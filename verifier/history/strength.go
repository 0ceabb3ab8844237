package history

// A Strength says how far a run has shown one promise. To measure that, faults are planted
// in copies of the run's history, and each copy is judged.
type Strength struct {
	Rule    Rule   `json:"rule"`
	Promise string `json:"promise"`
	Level   Level  `json:"level"`
	Planted int    `json:"planted"`
	Noticed int    `json:"noticed"`
	// Kinds are the kinds of call on which one was noticed, such as "reads" and "denials".
	Kinds []string `json:"kinds,omitempty"`
	// Missed names the tools on which a planted fault went unnoticed.
	Missed []string `json:"missed,omitempty"`
	// Proof is the number of a call that kept the promise.
	Proof int `json:"proof,omitempty"`
	// Advice is the one change that would show more.
	Advice string `json:"advice,omitempty"`
	// Seen, if set, gives the columns that the advice is about, as the rows have shown them: "before: old_values, after: new_values".
	Seen string `json:"seen,omitempty"`
}

// A Level is how far a promise was shown.
type Level string

// The levels.
const (
	// Shown means that every planted fault was noticed. NotShown means that none was, that none could be
	// planted, or that the run had no contrast: with one identity, a log that always names that person looks right.
	Shown       Level = "shown"
	PartlyShown Level = "partly shown"
	NotShown    Level = "not shown"
	// Broken means that the run has found a real fault of that kind, and Doubted that it may have.
	Broken  Level = "broken"
	Doubted Level = "in doubt"
)
