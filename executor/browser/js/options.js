// Gives a drop-down the focus, and lists the options that a person could pick from it.
(select) => {
  select.focus();
  return [...select.options]
    .filter((option) => !option.matches(":disabled") && !option.hidden)
    .map((option) => ({
      index: option.index,
      value: option.value,
      label: [option.closest("optgroup")?.label, option.label].filter(Boolean).join(": "),
      selected: option.selected,
    }));
};
