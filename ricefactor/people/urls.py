"""Page routes for signing in, tokens and people."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from ricefactor.people.views import agent_keys, forge_accounts, people, provider, sign_in, tokens

app_name = "accounts"
urlpatterns = [
    path("sign-in/", sign_in.ByPassword.as_view(), name="login"),
    path("sign-in/link/<str:secret>/", sign_in.by_link, name="link"),
    path("sign-in/sso/", provider.begin, name="sign_on"),
    path("sign-in/sso/callback/", provider.finish),
    path("people/sign-on/", provider.configure, name="provider"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("invitation/<str:secret>/", sign_in.invitation, name="invitation"),
    path("account/", sign_in.password, name="password"),
    path("account/keys/", agent_keys.key_list, name="agent_keys"),
    path("account/keys/remove/", agent_keys.remove, name="remove_agent_key"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke_token"),
    path("people/", people.people, name="people"),
    path("people/forge-accounts/", forge_accounts.account_list, name="forge_accounts"),
    path("people/forge-accounts/<int:pk>/", forge_accounts.link, name="link_forge_account"),
    path("people/<int:pk>/", people.person, name="person"),
    path("people/<int:pk>/invite/", people.invite_again, name="invite_again"),
]
