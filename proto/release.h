/* The release number. The Makefile reads it from here. */
#pragma once

#define LOOKUPD_RELEASE "0.3.0"
