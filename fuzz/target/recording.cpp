#include "target/recording.h"

#include "case/case_bytes.h"

namespace jacfuzz {
namespace {

constexpr std::size_t most_recorded_numbers = 100'000;

std::string key_of(const Query& query) {
  std::string key{static_cast<char>(query.wide), static_cast<char>(query.batched),
                  static_cast<char>(query.differences)};
  const auto add = [&](const Matrix& matrix) {
    key += std::to_string(matrix.rows) + ":";
    key.append(reinterpret_cast<const char*>(matrix.data.data()),
               sizeof(double) * matrix.data.size());
  };
  add(*query.points);
  for (const Level& level : query.levels) {
    key += name(level.mode);
    add(*level.directions);
  }
  return key;
}

}  // namespace

class RecordingTarget::Call final : public Function {
 public:
  Call(RecordingTarget& owner, const Case& c)
      : owner_(owner),
        recording_(owner.recordings_[encode_case(c)]),
        inner_(owner.target_.bind(c)) {}

  const Values& values() override {
    if (!recording_.values) recording_.values = inner_->values();
    return *recording_.values;
  }

  Answer evaluate(const Query& query) override {
    if (query.convention != nullptr || query.watches_range) return inner_->evaluate(query);
    if (owner_.playing_) {
      const auto found = recording_.answers.find(key_of(query));
      return found != recording_.answers.end() ? found->second : inner_->evaluate(query);
    }
    Answer answer = inner_->evaluate(query);
    owner_.recorded_numbers_ += query.points->data.size() + answer.results.data.size();
    if (owner_.recorded_numbers_ < most_recorded_numbers)
      recording_.answers.emplace(key_of(query), answer);
    return answer;
  }

 private:
  RecordingTarget& owner_;
  Recording& recording_;
  std::unique_ptr<Function> inner_;
};

std::unique_ptr<Function> RecordingTarget::bind(const Case& c) {
  return std::make_unique<Call>(*this, c);
}

}  // namespace jacfuzz
