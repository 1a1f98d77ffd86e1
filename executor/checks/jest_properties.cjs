// jest-junit calls this for each test, and writes the result into its report as properties.
module.exports = (test) => ({
  "jest.status": test.status,
  "jest.retried": test.invocations > 1,
});
