"""Tables that are fitted to predict a class: DFE and ELR."""
