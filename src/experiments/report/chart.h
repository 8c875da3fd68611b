#pragma once

#include "evaluation/intervals.h"

namespace stitch {

struct Point {
  double step = 0;
  Estimate estimate;
  size_t runs = 0;
};

struct Series {
  std::string name;
  size_t style = 0;           ///< The same arm or layer has the same one in every chart.
  std::vector<Point> points;  ///< By step; at least one.
};

/// Values over steps, as lines with bands or as layers on each other.
struct Chart {
  std::string name;   ///< Fit for a file.
  std::string title;  ///< For a page. The drawing has none, since a paper gives it a caption.
  std::string label;  ///< Of the vertical axis.
  bool stacked = false;
  /// What the values cannot pass. The drawing cuts bands there.
  double floor = -HUGE_VAL;
  double ceiling = HUGE_VAL;
  std::vector<Series> series;
  std::vector<std::string> notes;  ///< Small lines below the legend.
};

std::string to_svg(const Chart& chart);
std::string to_csv(const Chart& chart);

}  // namespace stitch
