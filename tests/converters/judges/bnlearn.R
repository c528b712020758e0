# Rscript bnlearn.R FILE...
# Reads each file with bnlearn. Writes its probabilities to FILE.tsv, a line for each: the number,
# then pairs of variable and state, the child's first. Saves it again as FILE.again.SUFFIX.
library(bnlearn)
for (file in commandArgs(trailingOnly = TRUE)) {
  suffix <- tools::file_ext(file)
  network <- get(paste0("read.", suffix))(file)
  lines <- character()
  for (node in network) {
    cells <- expand.grid(dimnames(node$prob), stringsAsFactors = FALSE)
    pairs <- Map(paste, c(node$node, node$parents), cells, sep = "\t")
    lines <- c(lines, do.call(paste, c(list(sprintf("%.17g", node$prob)), unname(pairs), sep = "\t")))
  }
  writeLines(lines, paste0(file, ".tsv"))
  get(paste0("write.", suffix))(paste0(file, ".again.", suffix), network)
}
