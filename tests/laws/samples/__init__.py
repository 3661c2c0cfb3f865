"""Generated inputs for the laws that every metric must keep: a module per task, with a `samples` strategy.

A sample has `examples`, a list of opaque records, and `spec(examples, weights, slices, perfect, renamed)`, which builds
a dict spec over any selection of them, repeats included:

- `weights` and `slices` give each example's weight and its value of the column `part`, or are None;
- `perfect` replaces the outputs by the best possible; `renamed` changes class names but not their order;
- classes are declared, so that tallies of different selections can merge.
"""
