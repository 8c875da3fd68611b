#include "experiments/report/chart.h"

#include <array>

#include "common/csv.h"
#include "common/text.h"

namespace stitch {
namespace {

/// In pixels. At the width of a paper's column, the type is about 7 points.
constexpr double kWidth = 420;
constexpr double kTop = 12;
constexpr double kBottom = 232;
constexpr double kRight = kWidth - 16;
constexpr double kLetter = 6.7;
constexpr double kLine = 19;
constexpr double kMargin = 0.1;  // Of the lines' range, in which their bands show.
constexpr size_t kMostMarkers = 12;

/// Colours that the colour-blind can tell apart: Okabe and Ito's, and Paul Tol's muted ones.
constexpr std::array kLineColours{"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                  "#E69F00", "#56B4E9", "#000000"};
constexpr std::array kLayerColours{"#44AA99", "#DDCC77", "#88CCEE", "#332288", "#999933",
                                   "#DDDDDD", "#CC6677", "#882255", "#AA4499", "#555555"};
constexpr std::array kDashes{"none", "6 3", "2 2", "8 2 2 2"};

std::string escaped(const std::string& text) {
  std::string xml;
  // The way through JSON mends bytes that are not UTF-8.
  for (const char letter : Json::parse(dump(text)).get<std::string>()) {
    if (letter == '<' || letter == '>' || letter == '&') {
      xml += cat("&#", int{letter}, ";");
    } else {
      xml += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return xml;
}

/// No less than in the usual sans-serif fonts, of which DejaVu Sans is the widest.
double width_of(const std::string& text) {
  double letters = 0;
  for (const char letter : text) {
    const auto is_in = [letter](std::string_view some) { return some.find(letter) != std::string::npos; };
    letters += is_in("iljtfr .,:-/()")                           ? 0.7
               : is_in("mwMW@%")                                 ? 2
               : is_in("=+") || (letter >= 'A' && letter <= 'Z') ? 1.6
                                                                 : 1.15;
  }
  return kLetter * letters;
}

/// Squeezed if it is wider than `room`.
std::string text_at(double x, double y, const std::string& text, const std::string& attributes = "",
                    double room = HUGE_VAL) {
  const std::string fit =
      width_of(text) > room ? cat(" textLength='", room, "' lengthAdjust='spacingAndGlyphs'") : "";
  return cat("<text x='", fixed(x, 1), "' y='", fixed(y, 1), "' ", attributes, fit, ">", escaped(text),
             "</text>\n");
}

struct Axis {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double from = 0;  ///< The pixel of `low`.
  double to = 0;

  void cover(double value) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  /// 1, 2 or 5 times a power of ten, for at most six gaps.
  double spacing() const {
    const double least = (high - low) / 6;
    const double power = std::pow(10, std::floor(std::log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
  }
  std::vector<double> ticks(double gap) const {
    constexpr double kSlack = 1e-6;
    std::vector<double> ticks;
    for (double index = std::ceil(low / gap - kSlack); index <= high / gap + kSlack && ticks.size() < 10;)
      ticks.push_back(gap * index++ + 0.0);  // The sum turns -0 into 0.
    return ticks;
  }
  double pixel(double value) const {
    return from + (to - from) * (std::clamp(value, low, high) - low) / (high - low);
  }
};

class Drawing {
 public:
  explicit Drawing(const Chart& chart) : chart_(chart) {
    std::map<double, double> totals;
    for (const Series& series : chart.series) {
      for (const auto& [step, estimate, runs] : series.points) {
        x_.cover(step);
        if (chart.stacked) {
          y_.cover(std::min(totals[step] += estimate.value, chart.ceiling));
        } else {
          y_.cover(std::clamp(estimate.value, chart.floor, chart.ceiling));  // A band is cut at the axes.
        }
      }
    }
    x_.cover(0);
    x_.cover(1);
    // The middle of the last window is often just short of a round number.
    const double round_end = x_.spacing() * std::ceil(x_.high / x_.spacing());
    if (round_end < 1.06 * x_.high) x_.cover(round_end);
    // A flat line has no scale of its own.
    if (chart.stacked || y_.high - y_.low <= 1e-4 * std::abs(y_.high)) y_.cover(std::max(chart.floor, 0.0));
    if (y_.low == y_.high) y_.cover(y_.low + 1);
    if (const double margin = kMargin * (y_.high - y_.low); !chart.stacked) {
      for (const double end : {y_.low - margin, y_.high + margin})
        y_.cover(std::clamp(end, chart.floor, chart.ceiling));
    }
    const double gap = y_.spacing();
    y_.cover(gap * std::floor(y_.low / gap));
    y_.cover(gap * std::ceil(y_.high / gap));
    const double decimals = std::ceil(-std::log10(gap) - 1e-6);
    for (const double tick : y_.ticks(gap)) {
      y_ticks_[tick] = decimals > 0 && decimals < 6 ? fixed(tick, static_cast<int>(decimals)) : cat(tick);
      x_.from = std::max(x_.from, 32 + width_of(y_ticks_[tick]));
    }
  }

  std::string svg() const {
    std::string body = grid();
    std::map<double, double> below;
    for (const Series& series : chart_.series)
      body += grouped(series, chart_.stacked ? layer(series, below) : band(series));
    for (const Series& series : chart_.series) body += chart_.stacked ? "" : grouped(series, line(series));
    double y = kBottom + 58;
    body += axes() + legend(y);
    if (!chart_.notes.empty()) y += 4;
    for (const std::string& note : chart_.notes)
      body += text_at(8, y += 15, note, "font-size='11' fill='#555'");
    return cat("<svg xmlns='http://www.w3.org/2000/svg' width='", kWidth, "' height='", y + 10,
               "' viewBox='0 0 ", kWidth, " ", y + 10,
               "' font-family='Helvetica, Arial, sans-serif' font-size='13'>\n",
               "<rect width='100%' height='100%' fill='white'/>\n", body, "</svg>\n");
  }

 private:
  std::string at(double step, double value) const {
    return cat(fixed(x_.pixel(step), 1), ",", fixed(y_.pixel(value), 1), " ");
  }

  /// Gives the shapes their series' colour.
  std::string grouped(const Series& series, const std::string& shapes) const {
    const char* colour = chart_.stacked ? kLayerColours.at(series.style % kLayerColours.size())
                                        : kLineColours.at(series.style % kLineColours.size());
    return cat("<g data-series='", series.style, "' fill='", colour, "' stroke='", colour, "'>\n", shapes,
               "</g>\n");
  }

  static std::string stroke(const Series& series, const std::string& points) {
    return cat("<polyline fill='none' stroke-width='1.6' stroke-linejoin='round' stroke-dasharray='",
               kDashes.at(series.style / kLineColours.size() % kDashes.size()), "' points='", points,
               "'/>\n");
  }

  std::string line(const Series& series) const {
    std::string points;
    std::string markers;
    for (const Point& point : series.points) {
      points += at(point.step, point.estimate.value);
      if (series.points.size() > kMostMarkers) continue;
      markers +=
          cat("<circle r='2' cx='", x_.pixel(point.step), "' cy='", y_.pixel(point.estimate.value), "'/>\n");
    }
    return stroke(series, points) + markers;
  }

  /// It narrows to the line where only one run has a value. Its outline shows that of a lone point.
  std::string band(const Series& series) const {
    if (std::ranges::max(series.points, {}, &Point::runs).runs < 2) return "";
    std::string outline;
    for (const auto& [step, estimate, runs] : series.points) {
      outline.insert(0, at(step, std::fmin(estimate.low, estimate.value)));
      outline += at(step, std::fmax(estimate.high, estimate.value));
    }
    return cat("<polygon fill-opacity='0.2' stroke-opacity='0.3' stroke-width='",
               series.points.size() == 1 ? 4 : 0, "' points='", outline, "'/>\n");
  }

  std::string layer(const Series& series, std::map<double, double>& below) const {
    std::string outline;
    for (const auto& [step, estimate, runs] : series.points) {
      const double base = std::exchange(below[step], below[step] + estimate.value);
      // A lone step fills the width.
      for (const double x : series.points.size() == 1 ? std::vector{x_.low, x_.high} : std::vector{step}) {
        outline.insert(0, at(x, base));
        outline += at(x, base + estimate.value);
      }
    }
    return cat("<polygon stroke='none' points='", outline, "'/>\n");
  }

  std::string grid() const {
    std::string path;
    for (const auto& [tick, label] : y_ticks_) path += cat("M", at(x_.low, tick), "H", kRight);
    return cat("<path stroke='#E4E4E4' stroke-width='0.8' d='", path, "'/>\n");
  }

  std::string axes() const {
    std::string path = cat("M", x_.from, ",", kTop, "V", kBottom, "H", kRight);
    std::string texts;
    for (const double tick : x_.ticks(std::max(x_.spacing(), 1.0))) {
      path += cat("M", at(tick, y_.low), "v4");
      texts += text_at(x_.pixel(tick), kBottom + 18, fixed(tick, 0), "text-anchor='middle'");
    }
    for (const auto& [tick, label] : y_ticks_) {
      path += cat("M", at(x_.low, tick), "h-4");
      texts += text_at(x_.from - 7, y_.pixel(tick) + 4.5, label, "text-anchor='end'");
    }
    return cat("<path fill='none' stroke='black' stroke-width='0.9' d='", path, "'/>\n", texts,
               text_at((x_.from + kRight) / 2, kBottom + 36, "Step", "text-anchor='middle'"),
               text_at(-(kTop + kBottom) / 2, 16, chart_.label,
                       "text-anchor='middle' transform='rotate(-90)'", kBottom));
  }

  /// In columns, from the baseline `y`, which moves to the last row.
  std::string legend(double& y) const {
    constexpr double kKey = 24;
    constexpr double kRoom = kWidth - 16;
    double column = 0;
    for (const Series& series : chart_.series) column = std::max(column, kKey + width_of(series.name) + 16);
    std::string entries;
    double x = 8;
    for (const Series& series : chart_.series) {
      if (x > 8 && x + column > kWidth + 8) {
        x = 8;
        y += kLine;
      }
      const std::string key = chart_.stacked
                                  ? cat("<rect width='18' height='9' x='", x, "' y='", y - 9, "'/>\n")
                                  : stroke(series, cat(x, ",", y - 4, " ", x + 19, ",", y - 4));
      entries += grouped(series,
                         key + text_at(x + kKey, y, series.name, "fill='black' stroke='none'", kRoom - kKey));
      x += column;
    }
    return entries;
  }

  const Chart& chart_;
  Axis x_{.to = kRight};
  Axis y_{.from = kBottom, .to = kTop};
  std::map<double, std::string> y_ticks_;
};

}  // namespace

std::string to_svg(const Chart& chart) { return Drawing(chart).svg(); }

std::string to_csv(const Chart& chart) {
  std::string csv = csv_row({chart.stacked ? "layer" : "arm", "step", "mean", "low", "high", "runs"});
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      const Json known = point.estimate;
      const Json step =
          std::trunc(point.step) == point.step ? Json(std::llround(point.step)) : Json(point.step);
      csv += csv_row({series.name, step, known["value"], known["low"], known["high"], point.runs});
    }
  }
  return csv;
}

}  // namespace stitch
