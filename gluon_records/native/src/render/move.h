/* The geometry of a pass that only crops and flips. */
#ifndef GR_MOVE_H
#define GR_MOVE_H

#include "resampler.h"

gr_reach gr_move_reach;
gr_resampling gr_move;

#endif
