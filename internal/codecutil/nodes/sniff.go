package nodes

import "github.com/reprise/reprise/codecs"

// minSniffedText is the number of bytes of printable strings that random data does not
// reach by chance in an otherwise well-formed container.
const minSniffedText = 6

// DecodesToText reports whether decoder accepts data, every string value in it is
// printable, and the strings and map keys total at least minSniffedText bytes.
func DecodesToText(decoder codecs.Decoder, data []byte) bool {
	root, err := decoder.Decode(nil, &codecs.Entity{Body: data})
	if err != nil {
		return false
	}
	textSize := 0
	for n := range root.All() {
		if n.Name != "item" && n.Attr(keyPrefix+"type") == "" && MeasurePrintable(n.Name) == len(n.Name) {
			textSize += len(n.Name)
		}
		if n.Attr("type") != "" {
			continue
		}
		if MeasurePrintable(n.Text) < len(n.Text) {
			return false
		}
		textSize += len(n.Text)
	}
	return textSize >= minSniffedText
}
