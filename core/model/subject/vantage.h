// Where to stand to show a subject.
#pragma once

#include "core/model/subject/subject.h"

namespace splatkiln {

// A place from which an object or land is seen well: where a typical photo was taken, if that can
// be had, since nothing is in the way there.
Vec3d Vantage(const Subject& subject);

// The tangents of half the angles, across and upwards, that hold all of the subject with a margin,
// for a level camera at `eye` that faces its centre. Infinite from within it.
Vec2<double> Span(const Subject& subject, Vec3d eye);

// The same for this one place only, so by the subject's own outline. The cylinder about a wall is
// mostly empty, and reaches out towards the camera.
Vec2<double> OutlineSpan(const Subject& subject, Vec3d eye);

// The place on the line from the subject through `eye` from which it just fits within `span`.
Vec3d FittingPlace(const Subject& subject, Vec3d eye, Vec2<double> span);

// Of a room's cameras, the one that shows the most of it while facing ahead, made level.
Camera BestOfRoom(const Model& model, const Subject& subject);

}  // namespace splatkiln
