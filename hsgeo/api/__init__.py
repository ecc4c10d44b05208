"""One module for each command. A command validates its outputs, computes, and then writes."""
