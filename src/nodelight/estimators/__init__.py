"""The algorithms of the default methods. They need no Trainer, and import no Lightning."""
