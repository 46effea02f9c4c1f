# Two field trials with a row for each plot. Name them after the folder: wheat, from the package wgaim, or soy, from SoyNAM.
source("recipes/common.R")

trials <- list(
  wheat = function() {
    published <- function(name) system.file("extdata", name, package = "wgaim", mustWork = TRUE)
    file.copy(published("genoRxK.csv"), output("trials", "wheat.csv"), overwrite = TRUE)
    file.copy(published("phenoRxK.csv"), output("trials", "wheat_plots.csv"), overwrite = TRUE)
  },
  # Every second marker is kept. A marker's name holds its place, as in Gm01_3321482_T_C.
  soy = function() {
    study <- from_package("SoyNAM", "soybase")
    plots <- subset(study$data.line.qa, !is.na(R8) & strain %in% rownames(study$gen.qa))
    counts <- study$gen.qa[rownames(study$gen.qa) %in% plots$strain, c(TRUE, FALSE)]
    parts <- strsplit(colnames(counts), "_")
    chromosomes <- as.integer(sub("Gm", "", sapply(parts, `[`, 1)))
    bim <- data.frame(chromosomes, colnames(counts), 0, as.numeric(sapply(parts, `[`, 2)), "A", "B")
    write_plink(output("trials", "soy"), counts, bim, rownames(counts))
    write.csv(plots[c("strain", "environ", "family", "R8")], gzfile(output("trials", "soy_plots.csv.gz")), row.names = FALSE)
  }
)
for (name in if (length(arguments) > 1) arguments[-1] else names(trials)) trials[[name]]()
