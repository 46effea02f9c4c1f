# Expression data with known networks. Name the sets after the folder: yeast, time, dream4 or bsubtilis.
source("recipes/common.R")

with_regulators <- function(matrix) data.frame(regulator = rownames(matrix), matrix, check.names = FALSE)

# The posterior probability of each edge, given a normal score that is 1.5 standard deviations higher for a true one.
simulated_prior <- function(genes, edges) {
  is_true <- matrix(0, length(genes), length(genes), dimnames = list(genes, genes))
  is_true[as.matrix(edges)] <- 1
  base <- qlogis(nrow(edges) / length(genes) / (length(genes) - 1))
  set.seed(1)
  prior <- plogis(base + 1.5 * (1.5 * is_true + rnorm(length(is_true))) - 1.5^2 / 2)
  diag(prior) <- 0
  prior
}

write_set <- function(name, table, edges) {
  edges <- data.frame(regulator = as.character(edges[[1]]), target = as.character(edges[[2]]))
  prior <- simulated_prior(setdiff(colnames(table), c("replicate", "time")), edges)
  write_tsv(table, output("expression", name, "expression.tsv"))
  write_tsv(edges, output("expression", name, "gold.tsv"))
  write_tsv(with_regulators(prior), output("expression", name, "prior.tsv"))
}

read_bsubtilis <- function(name) as.matrix(read.delim(file.path("published/inferelator/data/bsubtilis", name), row.names = 1))

# This is TRUE where a regulator is known to act on a target, [target, regulator].
known_regulation <- function(values) {
  gold <- read_bsubtilis("gold_standard.tsv.gz")
  gold[rownames(gold) %in% rownames(values), colnames(gold) %in% rownames(values)] != 0
}

links_of <- function(gold) {
  links <- subset(as.data.frame(as.table(t(gold)), stringsAsFactors = FALSE), Freq & Var1 != Var2)
  data.frame(regulator = links$Var1, target = links$Var2)
}

sets <- list(
  yeast = function() {
    study <- from_clone("networkBMA/data", "vignette")
    write_tsv(study$timeSeries, output("yeast_network", "timeSeries.tsv"))
    write_tsv(study$referencePairs, output("yeast_network", "referencePairs.tsv"))
    write_tsv(with_regulators(study$reg.prob), output("yeast_network", "reg.prob.tsv"))
  },
  time = function() {
    study <- from_clone("networkBMA/data", "dream4")
    for (k in c(1, 3)) {
      pairs <- study$dream4gold100[[k]]
      write_set(paste0("dream4_time_", k), study$dream4ts100[[k]], pairs[pairs[[3]] == 1, ])
    }
  },
  dream4 = function() {
    for (k in 1:3) {
      name <- sprintf("dream4_100_%02d", k)
      values <- SummarizedExperiment::assay(from_package("DREAM4", name)[[name]])
      values <- values[, grepl("^mf", colnames(values), ignore.case = TRUE)]
      stopifnot(dim(values) == c(100, 100))
      gold <- sprintf("published/cdt/data/resources/goldstandard_insilico100_multifactorial_%d.csv", k)
      write_set(paste0("dream4_", k), t(values), read.csv(gold))
    }
  },
  # 20 regulators are drawn, and then 80 of their targets.
  bsubtilis = function() {
    values <- read_bsubtilis("expression.tsv.gz")
    gold <- known_regulation(values)
    set.seed(1)
    regulators <- sample(colnames(gold)[colSums(gold) >= 5], 20)
    genes <- c(regulators, sample(setdiff(rownames(gold)[rowSums(gold[, regulators]) > 0], regulators), 80))
    edges <- links_of(gold)
    write_set("bsubtilis", round(t(values[genes, ]), 4), subset(edges, regulator %in% genes & target %in% genes))
  }
)
for (name in if (length(arguments) > 1) arguments[-1] else names(sets)) sets[[name]]()
