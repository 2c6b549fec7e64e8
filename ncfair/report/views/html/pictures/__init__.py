"""Tables as inline SVG. Every meaning has a shape or a word as well as a colour."""
