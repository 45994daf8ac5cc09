package correlator

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/align"
	"github.com/reprise/reprise/correlator/internal/candidates"
	"github.com/reprise/reprise/correlator/internal/pathgen"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/valueclass"
)

// A rowPlan is a RowSelector whose variables are not yet declared.
type rowPlan struct {
	event       *candidates.Event
	node        *codecs.Node // the row
	rows, from  string
	keys        []rowKey
	newest      RowOrder
	recordedRow int
	earlierList *candidates.Event // the response with the same list before the row was created
	isLastRow   bool
}

// isByValueOnly reports whether nothing but its value identifies the row.
func (p *rowPlan) isByValueOnly() bool { return len(p.keys) == 0 && p.recordedRow > 0 }

// A rowKey is a cell that identifies a row. Its text is a label, unless it has an origin.
type rowKey struct {
	path, text string
	origin     *keyOrigin
	cellIndex  int
}

// A keyOrigin is where the text of a key originated from: a request, or the response to a write.
type keyOrigin struct {
	*candidates.Location
	source *candidates.Source // nil for a request
	value  *Value
}

func (o *keyOrigin) getWrite() *candidates.Event {
	if o.source != nil {
		return o.Event().Write
	}
	return o.Event()
}

// rowKeys contains the texts by which the flow's own rows are recognized.
type rowKeys struct {
	inputs       map[string]*keyOrigin // by normalized text
	latestInputs []string
	slugs        map[string]bool
	passwords    map[string]bool
	writeOrders  []int
	loginOrder   int // of the latest request that authenticated

	knownKeys map[*codecs.Node][]rowKey
	tables    map[tableID]*align.Table
	subjects  map[*candidates.Event]*lang.Subject
}

type tableID struct {
	event *candidates.Event
	paths string
}

const (
	maxKeyLength      = 200
	maxLabelKeys      = 5
	maxLatestInputs   = 32
	maxCachedSubjects = 16
	maxCachedRows     = 1 << 14
)

func newRowKeys() rowKeys {
	return rowKeys{
		inputs: map[string]*keyOrigin{}, slugs: map[string]bool{}, passwords: map[string]bool{},
		knownKeys: map[*codecs.Node][]rowKey{}, tables: map[tableID]*align.Table{}, subjects: map[*candidates.Event]*lang.Subject{},
	}
}

// addInput notes a text that a write sent, unless it is a credential or the label of a button.
func (a *analyzer) addInput(u *use) {
	e, text := u.Event(), align.NormalizeText(u.Text)
	if u.isPassword() {
		a.passwords[text] = true
	}
	if !e.IsUnsafe() || u.isPassword() || u.IsKey || u.BodyIndex() < 0 || len(text) < 2 || len(text) > maxKeyLength || candidates.IsURL(text) {
		return
	}
	if n := len(a.writeOrders); n == 0 || a.writeOrders[n-1] != e.Order {
		a.writeOrders = append(a.writeOrders, e.Order)
	}
	control := a.forms.FindControl(u.Location)
	isLogin := e.SendsPassword && e.Response != nil && e.Response.Entity.Status != 201 && (e.Response.Entity.Header.Get("Set-Cookie") != "" || len(a.writeOrders) == 1)
	if isLogin {
		a.loginOrder = e.Order
	}
	if isLogin || control != nil && !u.isTyped || !strings.ContainsFunc(text, unicode.IsLetter) && len(text) < 5 || isDate(text) || text == "true" || text == "false" || text == "null" {
		return
	}
	a.inputs[text] = &keyOrigin{Location: u.Location}
	a.slugs[strings.Join(valueclass.Split(text), "")] = true
	if isLabel(text) && len(text) >= 4 || valueclass.IsHighEntropy(text) {
		a.latestInputs = append(a.latestInputs[max(0, len(a.latestInputs)+1-maxLatestInputs):], text)
	}
}

// addCreatedValue notes a value that a write produced and that is particular enough to identify a row.
func (a *analyzer) addCreatedValue(s *candidates.Source) {
	// A short random id may read as a word, but words in a URL rarely have an inner capital.
	isInRedirect := s.Part.Kind == candidates.Fragment || s.IsURLPart() && s.BodyIndex() < 0 && isLastSegment(s.Location) && s.Text[1:] != strings.ToLower(s.Text[1:])
	isParticular := len(s.Text) >= 5 && (valueclass.Varies(s.Text) || isInRedirect) && !isDate(s.Text)
	if isParticular && !s.IsInPage() && s.Section() != "cookie" && a.inputs[s.Text] == nil && !s.Event().Write.SendsPassword && s.Row() == nil {
		a.inputs[s.Text] = &keyOrigin{Location: s.Location, source: s}
	}
}

// isCreatedKey reports whether s is the source that addCreatedValue noted for its text.
func (a *analyzer) isCreatedKey(s *candidates.Source) bool {
	return a.inputs[s.Text] != nil && a.inputs[s.Text].source == s
}

// isSlugOfInput reports whether text was derived from something that a write sent.
func (a *analyzer) isSlugOfInput(text string) bool {
	return len(text) >= 4 && a.slugs[strings.Join(valueclass.Split(text), "")]
}

// listKnownKeys returns the cells of a row that contain what an earlier write sent or produced,
// the latest first.
func (a *analyzer) listKnownKeys(row *candidates.Row, value string) []rowKey {
	keys, isCached := a.knownKeys[row.Node()]
	if !isCached && len(a.inputs) > 0 {
		if len(a.knownKeys) > maxCachedRows {
			clear(a.knownKeys)
		}
		for i, cell := range row.ListCells() {
			if key, ok := a.findKnownKey(row, cell); ok {
				key.cellIndex, keys = i, append(keys, key)
			}
		}
		slices.SortStableFunc(keys, func(x, y rowKey) int {
			return cmp.Or(preferTrue(x.origin.source != nil, y.origin.source != nil), y.origin.Event().Order-x.origin.Event().Order, preferTrue(isLabel(x.text), isLabel(y.text)))
		})
		a.knownKeys[row.Node()] = keys
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key rowKey) bool { return key.text == value })
}

func (a *analyzer) findKnownKey(row *candidates.Row, cell *candidates.Location) (key rowKey, found bool) {
	try := func(l *candidates.Location, text, stage string) {
		origin := a.inputs[text]
		if !found && origin != nil && origin.Event().Order < cell.Event().Order {
			path, ok := a.paths.KeyPath(row, row, l)
			key, found = rowKey{path: path + stage, text: text, origin: origin}, ok
		}
	}
	if n := cell.Node(); n.Name == "button" || n.Name == "input" && candidates.GetControlType(n) == "submit" || len(cell.Text) > 2*maxKeyLength {
		return key, false
	}
	try(cell, align.NormalizeText(cell.Text), "")
	if cell.Attr == "href" || candidates.IsURL(cell.Text) {
		cell.WalkNested(a.ctx, func(part candidates.Location) {
			if part.Outer == cell && (valueclass.Varies(part.Text) || a.inputs[part.Text] != nil && a.inputs[part.Text].source != nil) {
				try(&part, part.Text, "")
			}
		})
		return key, found
	}
	for _, text := range slices.Backward(a.latestInputs) {
		if start := candidates.IndexToken(cell.Text, text); start >= 0 && !found && len(cell.Text)-len(text) <= 40 {
			try(cell, text, pathgen.FormatInfixStage(cell.Text, start, start+len(text)))
		}
	}
	return key, found
}

// listLabelKeys returns the cells of a row that a person could know it by, the best first.
func (a *analyzer) listLabelKeys(row, cellRow *candidates.Row, value string) (keys []rowKey) {
	ranks := map[string]int{}
	for i, cell := range cellRow.ListCells() {
		text, name := align.NormalizeText(cell.Text), cell.Node().Name
		isText := !cell.IsInPage() || cell.Attr == "" || cell.Attr == "value" && candidates.GetControlType(cell.Node()) == "text"
		if !isText || !strings.ContainsFunc(text, unicode.IsLetter) || len(text) > maxKeyLength || a.passwords[text] || valueclass.IsSecretName(name) ||
			candidates.IndexToken(text, value) >= 0 && !valueclass.IsNumber(value) || valueclass.IsRandom(text) && !isLabel(text) || candidates.IsURL(text) ||
			isDate(text) || text == "true" || text == "false" || text == "null" {
			continue
		}
		path, ok := a.paths.KeyPath(row, cellRow, cell)
		if !ok {
			continue
		}
		switch {
		case valueclass.IsDigit(text[0]) || candidates.IndexToken(text, value) >= 0: // "3 minutes ago", "Order 7"
		case valueclass.IsLabelName(name) && !cell.IsInPage():
			ranks[path+text] = 3
		case isLabel(text):
			ranks[path+text] = 2
		default:
			ranks[path+text] = 1
		}
		keys = append(keys, rowKey{path: path, text: text, cellIndex: i})
	}
	slices.SortStableFunc(keys, func(x, y rowKey) int { return ranks[y.path+y.text] - ranks[x.path+x.text] })
	// Keys of a lower rank are likely to be states, which change.
	return slices.DeleteFunc(keys, func(key rowKey) bool {
		return ranks[key.path+key.text] < min(2, ranks[keys[0].path+keys[0].text])
	})
}

func (a *analyzer) getSubject(e *candidates.Event) *lang.Subject {
	if a.subjects[e] == nil {
		if len(a.subjects) == maxCachedSubjects {
			clear(a.subjects)
			clear(a.tables)
		}
		a.subjects[e] = lang.NewSubject(a.ctx, e.Entity)
	}
	return a.subjects[e]
}

// readTable returns the recorded list of a plan with the given keys, and the values that they select.
func (a *analyzer) readTable(p *rowPlan, keys ...rowKey) (*align.Table, []string) {
	var paths, texts []string
	for _, key := range keys {
		paths, texts = append(paths, key.path), append(texts, key.text)
	}
	table := a.getTable(p.event, p.rows, p.from, paths)
	if len(keys) == 0 {
		return table, nil
	}
	return table, table.Find(texts)
}

// getTable reads a list of an event once. The table is empty if a path is invalid.
func (a *analyzer) getTable(e *candidates.Event, rows, from string, keyPaths []string) *align.Table {
	id := tableID{e, rows + "\n" + from + "\n" + strings.Join(keyPaths, "\n")}
	if a.tables[id] == nil {
		table := new(align.Table)
		if reader, err := align.NewReader(rows, keyPaths, from); err == nil {
			table = reader.Read(a.getSubject(e))
		}
		a.tables[id] = table
	}
	return a.tables[id]
}

// planRow returns how a source's row is found again, or nil if it is found by its position.
func (a *analyzer) planRow(s *candidates.Source, row *candidates.Row) *rowPlan {
	p := &rowPlan{event: s.Event(), node: row.Node()}
	var hasValuePath, hasRowsPath bool
	if p.from, hasValuePath = a.paths.ValuePath(s.Location, row); hasValuePath {
		p.rows, hasRowsPath = a.paths.RowsPath(row, p.from, s.Text)
	}
	if !hasRowsPath {
		return nil
	}
	table, _ := a.readTable(p)
	index := table.IndexOf(s.Text)
	if index < 0 {
		return nil
	}
	p.isLastRow = index == table.Len()-1
	known, labels := a.listKnownKeys(row, s.Text), a.listLabelKeys(row, row, s.Text)
	if len(known) > 0 && a.wasListedBeforeWrites(s) {
		known = nil // a write only repeated its cells, as one that sends a document back does
	}
	if len(known) > 0 {
		a.addKnownKeys(p, s.Text, known, labels)
	} else if a.planUnnamedNewRow(p, s, table, labels) {
		return p
	} else if table.Len() > 1 || !s.Event().RespondsToWrite() || s.IsInPage() && !s.IsCreated {
		a.addLabelKeys(p, s.Text, table.Len(), labels)
	}
	for outer := row.FindOuterRow(); outer != nil && !s.Event().RespondsToWrite(); outer = outer.FindOuterRow() {
		if outerLabels := a.listLabelKeys(row, outer, s.Text); len(outerLabels) > 0 && a.inputs[outerLabels[0].text] == nil {
			p.keys = append(p.keys, outerLabels[0])
		}
	}
	if len(known) > 0 && a.planNewRow(p, s.Text, table) {
		return p
	}
	_, matches := a.readTable(p, p.keys...)
	isIdentified := len(matches) == 1 || len(p.keys) == 0 && table.Len() == 1
	if !isIdentified && (s.Event().RespondsToWrite() && !s.IsInPage() || valueclass.IsHighEntropy(s.Text) && !s.Field.HasIdentifierName()) {
		return nil
	}
	if !isIdentified {
		p.keys = nil
	}
	// A random id or a slug names the same record wherever it occurs; a counter does not.
	if !isIdentified || len(p.keys) > 0 && (valueclass.IsHighEntropy(s.Text) && !valueclass.IsNumber(s.Text) || !valueclass.HasDigit(s.Text)) {
		p.recordedRow = index + 1
	}
	return p
}

// wasListedBeforeWrites reports whether the random id at s was in a row with a label before the
// flow wrote anything, so that the flow did not create its record.
func (a *analyzer) wasListedBeforeWrites(s *candidates.Source) bool {
	firstWrite := slices.IndexFunc(a.writeOrders, func(order int) bool { return order > a.loginOrder })
	if firstWrite < 0 || !valueclass.IsHighEntropy(s.Text) || valueclass.IsNumber(s.Text) {
		return false
	}
	return slices.ContainsFunc(a.sources.Lookup(s.Key), func(earlier *candidates.Source) bool {
		e := earlier.Event()
		return e.Order < a.writeOrders[firstWrite] && !e.RespondsToWrite() && earlier.Field.Name == s.Field.Name &&
			earlier.Row() != nil && len(a.listLabelKeys(earlier.Row(), earlier.Row(), s.Text)) > 0
	})
}

// addKeyIf adds a key that the recorded row has, if accepts agrees to the numbers of rows that
// match without and with it.
func (a *analyzer) addKeyIf(p *rowPlan, value string, key rowKey, accepts func(before, after int) bool) {
	table, before := a.readTable(p, p.keys...)
	beforeCount := len(before)
	if len(p.keys) == 0 {
		beforeCount = table.Len()
	}
	isRepeated := slices.ContainsFunc(p.keys, func(other rowKey) bool { return other.path == key.path })
	if _, after := a.readTable(p, append(slices.Clip(p.keys), key)...); !isRepeated && slices.Contains(after, value) && accepts(beforeCount, len(after)) {
		p.keys = append(p.keys, key)
	}
}

func isNarrower(before, after int) bool { return after < before }

func (a *analyzer) addKnownKeys(p *rowPlan, value string, known, labels []rowKey) {
	for _, key := range known {
		a.addKeyIf(p, value, key, func(before, after int) bool {
			return len(p.keys) == 0 || after < before || len(p.keys) == 1 && isLabel(key.text) && !isLabel(p.keys[0].text)
		})
	}
	// What was sent may be only an attribute of the row, such as its category.
	for i, key := range labels {
		isName := i == 0 && key.cellIndex < known[0].cellIndex && known[0].origin.source == nil && !valueclass.HasDigit(key.text) && a.inputs[key.text] == nil
		if isName || !valueclass.HasDigit(key.text) && !isLabel(known[0].text) {
			a.addKeyIf(p, value, key, func(before, after int) bool { return isName || after < before })
		}
	}
}

// addLabelKeys chooses the labels of an existing row. The fewer rows the recording shows, the less
// certain it is which cell identifies one, so the more labels must agree.
func (a *analyzer) addLabelKeys(p *rowPlan, value string, rowCount int, labels []rowKey) {
	keyCount := map[int]int{1: maxLabelKeys, 2: 2}[rowCount]
	for _, key := range labels {
		if len(p.keys) >= max(keyCount, 1) {
			return
		}
		if _, matches := a.readTable(p, key); len(matches) == 1 {
			a.addKeyIf(p, value, key, func(int, int) bool { return true })
			if valueclass.IsLabelName(key.path) {
				return
			}
		}
	}
	for _, key := range labels {
		a.addKeyIf(p, value, key, isNarrower)
	}
}

// planNewRow determines how the row that a write created is distinguished from older, equal rows. It
// reports whether the row is new.
func (a *analyzer) planNewRow(p *rowPlan, value string, table *align.Table) bool {
	if len(p.keys) == 0 || p.keys[0].origin == nil {
		return false
	}
	write := p.keys[0].origin.getWrite()
	for p.earlierList = p.event.Previous; p.earlierList != nil && p.earlierList.Order > write.Order; {
		p.earlierList = p.earlierList.Previous
	}
	if p.earlierList != nil {
		if earlier, _ := a.readTable(&rowPlan{event: p.earlierList, rows: p.rows, from: p.from}); earlier.IndexOf(value) >= 0 {
			p.earlierList = nil
			return false
		}
	}
	_, equal := a.readTable(p, p.keys...)
	isCounter := valueclass.IsNumber(value) || valueclass.HasDigit(value) && !valueclass.IsRandom(value)
	hasLaterWrite := slices.ContainsFunc(a.writeOrders, func(order int) bool { return order > write.Order && order < p.event.Order })
	isOrderEvident := table.Len() >= 3 || len(equal) > 1 || isCounter && table.Len() > 1
	switch {
	case isCounter && !slices.ContainsFunc(equal, func(other string) bool { return isHigher(other, value) }) && (hasLaterWrite || !hasHigherValue(table, value)):
		p.newest = Highest
	case isOrderEvident && table.IndexOf(value) == 0:
		p.newest = First
	case isOrderEvident && p.isLastRow:
		p.newest = Last
	case len(equal) > 1 && p.earlierList == nil:
		return false
	default:
		p.newest = UnknownOrder
	}
	return true
}

// planUnnamedNewRow handles a row that repeats nothing of a write, as an entry of a history does,
// but first appears after one and has the list's highest number. It reports whether s is in one.
func (a *analyzer) planUnnamedNewRow(p *rowPlan, s *candidates.Source, table *align.Table, labels []rowKey) bool {
	isAfterWrite := slices.ContainsFunc(a.writeOrders, func(order int) bool { return order < p.event.Order && order > a.loginOrder })
	if !isAfterWrite || !s.IsNew || !s.IsInPage() || s.Node().Name == "option" || !valueclass.IsNumber(s.Text) || hasHigherValue(table, s.Text) {
		return false
	}
	// A label with a number in it may be the row's name, or may count something.
	if len(labels) == 0 || valueclass.HasDigit(labels[0].text) {
		return false
	}
	for _, key := range labels[:min(len(labels), maxLabelKeys)] {
		if !valueclass.HasDigit(key.text) {
			a.addKeyIf(p, s.Text, key, func(int, int) bool { return true })
		}
	}
	p.newest = Highest
	return len(p.keys) > 0
}

func isHigher(x, y string) bool { return lang.CompareNatural([]byte(x), []byte(y)) > 0 }

func hasHigherValue(table *align.Table, value string) bool {
	for i := range table.Len() {
		if isHigher(table.ValueAt(i), value) {
			return true
		}
	}
	return false
}

// declareRow declares the variables that a plan needs, and returns its selector.
func (a *analyzer) declareRow(p *rowPlan, name string) *RowSelector {
	selector := &RowSelector{Rows: p.rows, From: p.from, Newest: p.newest, RecordedRow: p.recordedRow}
	for _, key := range p.keys {
		template := lang.Quote(key.text)
		if key.origin != nil {
			template = formatTemplate(a.getKeyVariable(key.origin))
		}
		selector.Where = append(selector.Where, RowKey{key.path, template})
	}
	if p.earlierList != nil {
		selector.Excluded = a.declare(&Value{
			Kind: Snapshot, Source: newLocation(p.earlierList, pathgen.JoinPaths(p.rows, p.from)+" >> all"), Optional: true,
			Evidence: "the list before the write",
		}, p.earlierList, name+" before").Name
	}
	return selector
}

func (a *analyzer) getKeyVariable(o *keyOrigin) *Value {
	switch {
	case o.value != nil:
	case o.source != nil:
		o.value = a.getVariable(&use{Location: o.Location, field: o.source.Field}, candidate{o.source, evidenceCreatedByWrite})
		o.value.Optional = false
	default:
		o.value = a.declare(&Value{
			Kind: Input, Source: a.getExactLocation(o.Location), Recorded: o.Text, Evidence: "what is sent here identifies a row later",
		}, o.Event(), "sent "+candidates.DescribeField(o.Location).Name)
	}
	return o.value
}
