/* `lookupd inspect SOURCE`: what a source holds, and a table definition for it. */
#pragma once

/* `argv[0]` is "inspect". Returns the exit status. */
int inspect_main(int argc, char **argv);
