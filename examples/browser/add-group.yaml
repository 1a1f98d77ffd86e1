# Signs in to admin_site.py, creates a record and checks it. docs/browser.md has the commands.
artifact_type: BrowserPlan
artifact_version: "1.0"
payload:
  title: Add the Editors group in the Django admin
  hosts: ["127.0.0.1:8100"]
  secrets: [admin_password]
  variables: {group: Editors}
  steps:
    - {action: OPEN_PAGE, parameters: {url: /admin/}}
    - {action: INPUT_TEXT, parameters: {selector: label=Username, text: admin}}
    - {action: INPUT_TEXT, parameters: {selector: label=Password, text: "${admin_password}"}}
    - {action: CLICK_ELEMENT, parameters: {selector: 'role=button[name="Log in"]'}}
    - {action: ASSERT_TEXT, parameters: {text: Site administration}}
    - {action: CLICK_ELEMENT, parameters: {selector: .model-group .addlink}}
    - {action: INPUT_TEXT, parameters: {selector: "#id_name", text: "${group}"}}
    - {action: CLICK_ELEMENT, parameters: {selector: "input[name=_save]"}}
    - {action: ASSERT_URL, parameters: {url: /admin/auth/group/}}
    - action: ASSERT_TEXT
      description: The new record is in the list.
      parameters: {selector: "#result_list", text: "${group}"}
