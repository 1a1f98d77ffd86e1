hosts: [localhost:8080]
steps:
  - action: OPEN_PAGE
    parameters: {url: "http://localhost:8080/"}
  - action: CLICK_ELEMENT
    parameters: {selector: "#add-black"}
