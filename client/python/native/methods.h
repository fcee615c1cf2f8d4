/* The methods of Connection. lookupd/_native.pyi has their arguments. */
#pragma once

#include "client/python/native/call.h"

PyObject *lists_look_up(struct python_call *call, PyObject *arguments);
PyObject *lists_look_up_json(struct python_call *call, PyObject *arguments);
PyObject *lists_reverse(struct python_call *call, PyObject *arguments);
PyObject *lists_scan_next(struct python_call *call, PyObject *arguments);

PyObject *arrow_look_up(struct python_call *call, PyObject *arguments);
PyObject *arrow_scan_rest(struct python_call *call, PyObject *arguments);
