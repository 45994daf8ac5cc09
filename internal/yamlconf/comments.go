package yamlconf

import (
	"sort"
	"strings"
)

// attachComments assigns each comment and empty line to the member that is on its line
// or follows it. It returns those after the last member.
func (b *treeBuilder) attachComments() (below []string) {
	for i, text := range b.lines {
		line, text := i+1, strings.TrimSpace(text)
		comment, hasComment := b.comments[line]
		switch {
		case hasComment && !strings.HasPrefix(text, "#") && b.findMember(line+1) > 0:
			member := b.members[b.findMember(line+1)-1]
			member.LineComment = strings.TrimSpace(member.LineComment + " " + comment)
		case hasComment || text == "" && line < len(b.lines) && b.startsMemberOrComment(line+1):
			if next := b.findMember(line); next < len(b.members) {
				b.members[next].CommentsAbove = append(b.members[next].CommentsAbove, comment)
			} else {
				below = append(below, comment)
			}
		}
	}
	return below
}

// findMember returns the index of the first member on or after line.
func (b *treeBuilder) findMember(line int) int {
	return sort.Search(len(b.members), func(i int) bool { return b.members[i].KeyPos.Line >= line })
}

// startsMemberOrComment reports whether a member or a comment is on line. An empty line
// before any other line is part of a block scalar.
func (b *treeBuilder) startsMemberOrComment(line int) bool {
	_, hasComment := b.comments[line]
	member := b.findMember(line)
	return hasComment || member < len(b.members) && b.members[member].KeyPos.Line == line
}
