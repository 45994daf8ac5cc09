package recorder

// AddNote implements [proxy.NoteTap].
func (t *tap) AddNote(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.addNote("%s", text)
	}
}
