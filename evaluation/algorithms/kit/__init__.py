"""The starter kit of a phase that takes algorithms. Its scripts need nothing but Python."""
