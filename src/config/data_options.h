#pragma once

#include "config/section.h"

namespace stitch {

struct SkillWeights {
  Section section;
  double generate =
      section.number("generate", 1, at_least(0), "The weight of writing from scratch in the mix.");
  double optimize = section.number("optimize", 1, at_least(0), "The weight of improving from feedback.");
};

struct DataOptions {
  Section section;
  std::vector<std::string> tasks =
      section.as(kByNode | kAcceptable)
          .paths("tasks", "Task files, folders, and JSON Lines or Parquet files. Empty: Stitch's own tasks.");
  std::vector<std::string> held_out =
      section.as(kByNode | kAcceptable)
          .paths("held_out", "More tasks that training must never see, in the same forms.");
  std::vector<std::string> held_out_ids =
      section.as(kAcceptable).texts("held_out_ids", "Ids of tasks to hold out, such as level1/19.");
  std::vector<std::string> validation =
      section.as(kByNode | kAcceptable)
          .paths("validation", "Tasks that are not trained on, and that choose the best checkpoint.");
  std::map<std::string, std::string> columns =
      section.table("columns",
                    "Where rows of tasks or samples have other names: the column for a field such as "
                    "reference or program.");
  std::vector<std::string> feedback =
      section.as(kByNode | kAcceptable)
          .paths("feedback", "JSON Lines files of earlier programs with their feedback, for optimize.");
  int64_t samples_per_skill = section.integer("samples_per_skill", 0, at_least(0),
                                              "Train on only this many tasks, and feedback samples. 0: all.");
  double own_share = section.number("own_share", 0.5, at_least(0).up_to(1),
                                    "The share of optimize prompts made from the run's own earlier replies.");
  int64_t pool_size =
      section.integer("pool_size", 1024, at_least(0), "How many earlier replies are kept for that.");
  double signal_share = section.number(
      "signal_share", 0, at_least(0).up_to(1),
      "The share of generate prompts whose task is drawn by how often its groups have lately had a signal.");
  std::string prompts = section.as(kByNode | kShapesReplies)
                            .path("prompts", "", "A folder of templates that replace Stitch's own by name.");
  SkillWeights skills{section / "skills"};
};

}  // namespace stitch
