// Counts what goes into the basket.
const count = document.getElementById("count");

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    count.textContent = Number(count.textContent) + 1;
  });
}
