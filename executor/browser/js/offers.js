// Whether a drop-down has an option for each of the values or labels. True for any other element.
(element, choices) => {
  const options = (element.closest("label")?.control ?? element).options;
  const tidy = (text) => text.replace(/[\u200b\u00ad]/g, "").trim().replace(/\s+/g, " ");
  const matches = (option, choice) => option.value === choice || tidy(option.label) === tidy(choice);
  return !options || choices.every((choice) => [...options].some((option) => matches(option, choice)));
};
