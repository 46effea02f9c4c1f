"""Each command has a module here, which puts the stages of `pipeline` together as a public function."""
