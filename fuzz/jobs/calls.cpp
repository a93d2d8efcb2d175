#include "jobs/calls.h"

#include <fnmatch.h>

#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "case/cut.h"
#include "generate/cuts.h"
#include "generate/signed_call.h"
#include "generate/weights.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

// Holds the inputs constant that the job waives, by their positions or by patterns for their names.
void fix_waived_inputs(Signature& signature, const Json& job) {
  for (const std::size_t k : job.value("fixed", std::vector<std::size_t>()))
    signature.parameters.at(k).fixed = true;
  for (std::size_t k = 1; k < signature.parameters.size(); ++k)
    signature.parameters[k].fixed |= job.value("only_the_first", false);
  for (const std::string& pattern : job.value("ignore", std::vector<std::string>())) {
    bool matched = false;
    for (Signature::Parameter& p : signature.parameters) {
      if (::fnmatch(pattern.c_str(), p.name.c_str(), 0) == 0) matched = p.fixed = true;
    }
    if (!matched)
      throw BadInput("ignore: " + in_quotes(pattern) + " matches no argument and no weight");
  }
}

std::optional<CutOptions> cut_options(const Json& job) {
  if (!job.contains("cuts")) return std::nullopt;
  const Json& cuts = job["cuts"];
  const CutOptions options{cuts.at("micro_batches"), cuts.at("ranks"), cuts.at("replicated"),
                           cuts.at("equal_sizes")};
  require(options.micro_batches >= 1 && options.ranks >= 1 && options.ranks <= max_ranks,
          "cuts need at least one micro-batch, and 1 to 16 ranks");
  return options;
}

}  // namespace

Calls::Calls(const Json& job, SignatureOptions options) : job_(job), options_(std::move(options)) {
  if (job.contains("weights")) weights_ = case_from_json(job["weights"]).inputs;
  if (!job.value("example", Json()).is_null()) example_ = case_from_json(job["example"]);
}

Signature Calls::signature_of(const Json& holder) const {
  const auto parse =
      job_.value("has_weights", false) ? parse_signature_of_a_module : parse_signature_of_tensors;
  Signature signature = parse(holder.at("signature").get<std::string>());
  if (const std::size_t count = signature.parameters.size();
      job_.value("arguments", count) != count)
    throw BadInput("the signature has " + counted(static_cast<std::int64_t>(count), "tensor") +
                   ", and the example has " + job_["arguments"].dump() + " that can be varied");
  fix_waived_inputs(signature, job_);
  if (!job_.contains("example")) return signature;
  return beside_an_example(std::move(signature), example_ ? &*example_ : nullptr);
}

std::optional<Case> Calls::example_as(const Signature& signature) const {
  if (!example_) return std::nullopt;
  Case c = as_a_call_of(signature, *example_);
  if (const std::optional<CutOptions> cuts = cut_options(job_)) {
    c.cut = even_cut(sample_count(c), *cuts);
    if (!c.cut) return std::nullopt;
  }
  c.order = options_.order;
  c.tolerance = options_.tolerance;
  return c;
}

std::unique_ptr<Generator> Calls::generator_of(const Json& holder) const {
  const bool follow = holder.value("weights_follow", false);
  std::unique_ptr<Generator> calls = make_signature_generator(signature_of(holder), options_);
  if (std::optional<CutOptions> cuts = cut_options(job_)) {
    cuts->few_shapes = options_.few_shapes;
    calls = with_cuts(std::move(calls), *cuts);
  }
  return with_weights(std::move(calls),
                      {weights_, follow ? options_.dtypes : std::vector<DType>()});
}

std::unique_ptr<Variations> Calls::with_variations(const std::optional<Case>& example) const {
  std::vector<Variation> all;
  for (const Json& json : job_.value("variations", Json::array())) {
    Variation& variation = all.emplace_back(Variation{.what = json.at("what"),
                                                      .hold = json.value("hold", ""),
                                                      .of_values = json.value("of_values", false),
                                                      .rare = json.value("rare", false)});
    if (json.contains("signature")) {
      variation.calls = generator_of(json);
    } else {
      std::tie(variation.option, variation.value) = *attrs_from_json(json.at("attrs")).begin();
    }
  }
  return std::make_unique<Variations>(generator_of(job_), std::move(all), example);
}

}  // namespace jacfuzz
