# Classic crosses, from the packages qtl, qtlbook and qtl2. A package that is not installed is skipped.
source("recipes/common.R")

is_installed <- function(package) {
  if (!(found <- nzchar(system.file(package = package)))) message("Skipped the crosses of ", package, ".")
  found
}

write_cross <- function(package, name) {
  qtl::write.cross(from_package(package, name)[[name]], "csv", output("crosses", name))
}

copy_crosses <- function(package, folder, names) {
  for (name in names) {
    path <- system.file(folder, name, package = package, mustWork = TRUE)
    file.copy(path, output("crosses", name), overwrite = TRUE)
  }
}

write_cross("qtl", "hyper")
copy_crosses("qtl", "sampledata", c("listeria.csv", "listeria_rot.csv"))
if (is_installed("qtlbook")) write_cross("qtlbook", "ovar")
if (is_installed("qtl2")) copy_crosses("qtl2", "extdata", c("iron.zip", "grav2.zip"))
