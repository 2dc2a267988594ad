// Copies square patches out of an image, one run of bytes a row, without the GIL.
// Pixels are opaque bytes here, so one routine serves every element type.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace py = pybind11;

namespace {

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;
using Corners = py::array_t<std::int32_t, py::array::c_style>;

constexpr std::int64_t USUAL_ROW_BYTES = 32;

void copy_row(std::uint8_t* to, const std::uint8_t* from, std::int64_t bytes) {
    // A constant length compiles to vector moves in place of a call.
    if (bytes == USUAL_ROW_BYTES) std::memcpy(to, from, USUAL_ROW_BYTES);
    else std::memcpy(to, from, bytes);
}

void crop(const Bytes& image, const Corners& corners, const Bytes& blank_row, Bytes patches) {
    if (image.ndim() != 2 || corners.ndim() != 2 || patches.ndim() != 3 || corners.shape(1) != 2 ||
        patches.shape(0) != corners.shape(0) || patches.shape(1) == 0 || blank_row.size() != patches.shape(2))
        throw py::value_error("image, corners, blank_row and patches have shapes that do not fit each other");

    const std::int64_t height = image.shape(0), stride = image.shape(1);
    const std::int64_t count = patches.shape(0), size = patches.shape(1), row_bytes = patches.shape(2);
    const std::int64_t pixel_bytes = row_bytes / size;
    const std::uint8_t *pixels = image.data(), *blank = blank_row.data();
    const std::int32_t* corner = corners.data();
    std::uint8_t* row = patches.mutable_data();

    py::gil_scoped_release release;
    for (std::int64_t patch = 0; patch < count; ++patch, corner += 2) {
        const std::int64_t left = corner[0] * pixel_bytes, top = corner[1];
        const std::int64_t first = std::max<std::int64_t>(left, 0);
        const std::int64_t inside = std::min(left + row_bytes, stride) - first;
        for (std::int64_t y = top; y < top + size; ++y, row += row_bytes) {
            const bool overlaps = y >= 0 && y < height && inside > 0;
            if (!overlaps || inside < row_bytes) copy_row(row, blank, row_bytes);
            if (overlaps) copy_row(row + (first - left), pixels + y * stride + first, inside);
        }
    }
}

}  // namespace

PYBIND11_MODULE(_crop, module) {
    module.def("crop", &crop, py::arg("image").noconvert(), py::arg("corners").noconvert(),
               py::arg("blank_row").noconvert(), py::arg("patches").noconvert(),
               "Fill `patches` from the squares of `image` whose top left pixels are `corners`.");
}
