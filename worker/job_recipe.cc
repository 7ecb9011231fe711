#include "worker/job_recipe.h"

#include <map>
#include <vector>

#include "core/train/looks/look_learner.h"
#include "proto/job_options.h"

namespace splatkiln {

using google::protobuf::FieldDescriptor;

Preset PresetOf(const v1::JobOptions& options) {
  if (options.preset() == "paper") return Preset::kPaper;
  return options.preset() == "quality" ? Preset::kQuality : Preset::kFast;
}

Knobs KnobsOf(const v1::JobOptions& options) {
  const google::protobuf::Reflection& fields = *v1::JobOptions::GetReflection();
  std::vector<const FieldDescriptor*> given;
  fields.ListFields(options, &given);
  Knobs knobs;
  for (const FieldDescriptor* field : given) {
    if (!FlagOf(*field).has_knob()) continue;
    double& value = knobs[field->name()];
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
      value = fields.GetBool(options, field) ? 1 : 0;
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32) {
      value = fields.GetInt32(options, field);
    } else {
      value = fields.GetDouble(options, field);
    }
  }
  if (options.has_optimizer_type()) {
    knobs["sparse_adam"] = options.optimizer_type() == "sparse_adam" ? 1 : 0;
  }
  const std::map<std::string, LookUse> uses = {
      {"off", kLookOff}, {"auto", kLookIfNeeded}, {"on", kLookAlways}, {"grid", kLookWithShading}};
  if (options.has_exposure()) knobs["even_exposure"] = uses.at(options.exposure());
  if (options.has_mask_transients())
    knobs["leave_out_transients"] = uses.at(options.mask_transients());
  if (options.masks() == "empty") knobs.emplace("random_background", 1);
  return knobs;
}

void SetRecipe(const Knobs& knobs, v1::JobOptions* options) {
  if (!options->has_preset()) options->set_preset("fast");
  const google::protobuf::Reflection& fields = *v1::JobOptions::GetReflection();
  for (const auto& [name, value] : knobs) {
    const FieldDescriptor* field = v1::JobOptions::descriptor()->FindFieldByName(name);
    if (field == nullptr) continue;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
      fields.SetBool(options, field, value != 0);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32) {
      fields.SetInt32(options, field, static_cast<int32_t>(value));
    } else {
      fields.SetDouble(options, field, value);
    }
  }
}

}  // namespace splatkiln
