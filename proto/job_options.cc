#include "proto/job_options.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/known_length.h"
#include "common/program/text.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

std::vector<const FieldDescriptor*> SetFields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// The values of a string, number or boolean, as a list even where there is one.
Json ValuesOf(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const bool list = field->is_repeated();
  Json values = Json::array();
  for (int i = 0; i < (list ? fields.FieldSize(message, field) : 1); ++i) {
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_STRING:
        values.push_back(list ? fields.GetRepeatedString(message, field, i)
                              : fields.GetString(message, field));
        break;
      case FieldDescriptor::CPPTYPE_INT32:
        values.push_back(list ? fields.GetRepeatedInt32(message, field, i)
                              : fields.GetInt32(message, field));
        break;
      case FieldDescriptor::CPPTYPE_DOUBLE:
        values.push_back(list ? fields.GetRepeatedDouble(message, field, i)
                              : fields.GetDouble(message, field));
        break;
      default:
        values.push_back(fields.GetBool(message, field));
    }
  }
  return values;
}

absl::Status CheckValue(const FieldDescriptor& field, const Json& value) {
  const v1::Flag& flag = FlagOf(field);
  const auto refuse = [&](const std::string& rule) {
    return absl::InvalidArgumentError(
        absl::StrCat(field.name(), " is ", value.dump(), " but must be ", rule));
  };
  if (value.is_string()) {
    const auto text = value.get<std::string>();
    const auto& choices = flag.choices();
    if (!choices.empty() && std::find(choices.begin(), choices.end(), text) == choices.end()) {
      if (!flag.has_max()) return refuse("one of " + absl::StrJoin(choices, ", "));
      if (int number = 0; absl::SimpleAtoi(text, &number)) return CheckValue(field, number);
      return refuse(absl::StrJoin(choices, ", ") + " or a whole number");
    }
    if (text.size() > 255 || OneLine(text) != text) return refuse("one line of at most 255 bytes");
  } else if (value.is_number()) {
    const auto number = value.get<double>();
    if (!std::isfinite(number)) return refuse("a finite number");
    if (flag.has_min() && number < flag.min())
      return refuse(absl::StrFormat("at least %.10g", flag.min()));
    if (flag.has_max() && number > flag.max())
      return refuse(absl::StrFormat("at most %.10g", flag.max()));
  }
  return absl::OkStatus();
}

absl::Status WrongType(const FieldDescriptor& field) {
  const char* type = "text in quotes";
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) type = "true or false";
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT32) type = "a whole number";
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) type = "a number";
  return absl::InvalidArgumentError(absl::StrCat(
      field.name(), " must be ", field.is_repeated() ? "a list in [], with each item " : "", type));
}

// A list grows by what `value` holds.
absl::Status MergeJson(const FieldDescriptor& field, const Json& value, Message* options) {
  if (value.is_object()) return WrongType(field);
  if (value.is_number() && !FlagOf(field).choices().empty() && FlagOf(field).has_max())
    return MergeJson(field, value.dump(), options);
  for (const Json& item : value) {  // Or the one value that it is.
    RETURN_IF_ERROR(item.is_structured() ? WrongType(field) : CheckValue(field, item));
  }
  const std::unique_ptr<Message> parsed(options->New());
  const Json object = {{field.name(), value}};
  if (!google::protobuf::util::JsonStringToMessage(object.dump(), parsed.get()).ok())
    return WrongType(field);
  RETURN_IF_ERROR(ValidateOptions(*parsed));
  options->MergeFrom(*parsed);
  return absl::OkStatus();
}

absl::Status SetFromText(const FieldDescriptor& field, const std::string& text, Message* options) {
  Json value = text;
  bool truth = false;
  double number = 0;
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
    if (!absl::SimpleAtob(text, &truth)) return UsageError("'" + text + "' is not true or false");
    value = truth;
  } else if (field.cpp_type() != FieldDescriptor::CPPTYPE_STRING) {
    if (!absl::SimpleAtod(text, &number) || !std::isfinite(number)) {
      return UsageError("'" + text + "' is not a number");
    }
    if (field.cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE && number != std::floor(number)) {
      return UsageError("'" + text + "' is not a whole number");
    }
    const bool whole = field.cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE;
    value = whole && std::abs(number) < 1e15 ? Json(static_cast<int64_t>(number)) : Json(number);
  }
  return MergeJson(field, field.is_repeated() ? Json::array({value}) : value, options);
}

FlagSpec SpecOf(const FieldDescriptor& field) {
  const v1::Flag& flag = FlagOf(field);
  const std::string dashed = absl::StrReplaceAll(field.name(), {{"_", "-"}});
  const bool for_experts = !flag.knob().part().empty() || flag.only() == v1::Flag::PAPER;
  FlagSpec spec{.names = "--" + dashed,
                .help = flag.help(),
                .group = for_experts ? "Fine tuning" : "Job options"};
  if (dashed != field.name()) spec.names += ",--" + field.name();
  if (!flag.letter().empty()) spec.names = "-" + flag.letter() + "," + spec.names;
  if (field.is_repeated() && field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    spec.value_name = "A,B,...";
    if (!flag.choices().empty()) spec.help += ": " + absl::StrJoin(flag.choices(), ", ");
  } else if (!flag.choices().empty() && flag.has_max()) {
    spec.value_name = absl::StrJoin(flag.choices(), "|") + "|N";
  } else if (!flag.choices().empty()) {
    spec.choices.assign(flag.choices().begin(), flag.choices().end());
  } else {
    spec.value_name = field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ? "TEXT" : "N";
  }
  return spec;
}

void AddOptionFlag(const Command& command, const FieldDescriptor& field, Message* options) {
  Command::Arity arity = field.is_repeated() ? Command::Arity::kMany : Command::Arity::kOne;
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) arity = Command::Arity::kSwitch;
  command.Add(SpecOf(field), arity, [&field, options](const std::string& given) {
    const std::string text = ValidUtf8(given);
    if (!field.is_repeated()) return SetFromText(field, text, options);
    for (const auto item : absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
      RETURN_IF_ERROR(SetFromText(field, std::string(item), options));
    }
    return absl::OkStatus();
  });
}

}  // namespace

const v1::Flag& FlagOf(const FieldDescriptor& field) {
  return field.options().GetExtension(v1::flag);
}

void AddOptionFlags(const Command& command, Message* options,
                    bool (*wanted)(const FieldDescriptor&)) {
  for (int i = 0; i < options->GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *options->GetDescriptor()->field(i);
    if (field.options().HasExtension(v1::flag) && (wanted == nullptr || wanted(field)))
      AddOptionFlag(command, field, options);
  }
}

absl::Status ValidateOptions(const Message& options) {
  for (const FieldDescriptor* field : SetFields(options)) {
    if (field->options().HasExtension(v1::flag)) {
      for (const Json& value : ValuesOf(options, field)) RETURN_IF_ERROR(CheckValue(*field, value));
    } else if (field->message_type() != nullptr && !field->is_repeated()) {
      RETURN_IF_ERROR(ValidateOptions(options.GetReflection()->GetMessage(options, field)));
    }
  }
  return absl::OkStatus();
}

void OverrideOptions(const v1::JobOptions& overrides, v1::JobOptions* options) {
  for (const FieldDescriptor* field : SetFields(overrides)) {
    v1::JobOptions::GetReflection()->ClearField(options, field);
  }
  options->MergeFrom(overrides);
}

std::string BackendOf(const v1::JobOptions& options) {
  return options.has_backend() ? options.backend() : "auto";
}

absl::Status ValidateJobOptions(const v1::JobOptions& options) {
  RETURN_IF_ERROR(ValidateOptions(options));
  if (options.has_resolution() && options.resolution() == 0) {
    return absl::InvalidArgumentError("resolution is 0 but must be 1, 2, 4, 8, a width, or -1");
  }
  if (int blocks = 0; absl::SimpleAtoi(options.blocks(), &blocks) && blocks > 1 &&
                      options.test_iterations_size() + options.save_iterations_size() > 0) {
    return absl::InvalidArgumentError(
        "test_iterations and save_iterations need the whole model while it trains. Leave them out, "
        "or leave out blocks.");
  }
  if (options.has_distance()) RETURN_IF_ERROR(ParseKnownLength(options.distance()).status());
  const bool paper = options.preset() == "paper";
  for (const FieldDescriptor* field : SetFields(options)) {
    if (FlagOf(*field).only() != (paper ? v1::Flag::FAST_AND_QUALITY : v1::Flag::PAPER)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        field->name(), " would have no effect with this preset. Leave it out, or use --preset ",
        paper ? "fast or quality." : "paper."));
  }
  return absl::OkStatus();
}

std::string FormatConfig(const v1::JobOptions& options) {
  Json config = {{"version", SPLATKILN_VERSION}};
  for (const FieldDescriptor* field : SetFields(options)) {
    const Json values = ValuesOf(options, field);
    config[field->name()] = field->is_repeated() ? values : values.front();
  }
  return config.dump(2) + "\n";
}

absl::Status ReadConfig(const std::filesystem::path& path, v1::JobOptions* options) {
  const auto refuse = [&](absl::string_view cause) {
    return UsageError(absl::StrCat(path.string(), ": ", cause));
  };
  if (SizeOrZero(path) > (1 << 16)) return refuse("this is too large for a config file");
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path));
  Json config;
  try {
    config = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string what = ValidUtf8(error.what());  // Opens with the library's [tag].
    return refuse(absl::StrCat("this is not JSON in UTF-8:", what.substr(what.find(']') + 1)));
  }
  if (!config.is_object()) return refuse(R"(expected an object such as {"iterations": 7000})");
  config.erase("version");
  for (const auto& [name, value] : config.items()) {
    const FieldDescriptor* field =
        v1::JobOptions::descriptor()->FindFieldByName(absl::StrReplaceAll(name, {{"-", "_"}}));
    if (field == nullptr) {
      return refuse("'" + name + "' is not a job option; `splatkiln run --help` lists them");
    }
    const absl::Status status = MergeJson(*field, value, options);
    if (!status.ok()) return refuse(status.message());
  }
  return absl::OkStatus();
}

}  // namespace splatkiln
